# SPDX-License-Identifier: Apache-2.0
"""Find the protected servers of one cell."""

import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters import types

_SERVER = rows.INSTANCES.c


@rows.reader
def page(
    context: types.Context, project_id: str | None, length: int, after: str,
) -> list[sa.Row[tuple[str, ...]]]:
    return list(context.session.execute(
        sa.select(_SERVER.uuid, _SERVER.display_name, _SERVER.project_id,
                  _SERVER.vm_state)
        .where(rows.EXISTS, sa.not_(rows.UNPROTECTED), _SERVER.uuid > after,
               *rows.Filters(project_id).conditions())
        .order_by(_SERVER.uuid).limit(length)))

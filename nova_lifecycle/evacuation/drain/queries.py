# SPDX-License-Identifier: Apache-2.0
"""Find what keeps a host's service from being deleted."""

import sqlalchemy as sa

from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters import types


@rows.reader
def tied_to(context: types.Context, host: str) -> set[str]:
    """Return the servers on a host, and those half moved to or from it."""
    server, migration = rows.INSTANCES.c, rows.MIGRATIONS.c
    return set(context.session.scalars(sa.union(
        sa.select(server.uuid).where(server.deleted == 0, server.host == host),
        sa.select(migration.instance_uuid).where(
            migration.deleted == 0, migration.status.not_in(migrations.ENDED),
            sa.or_(migration.source_compute == host,
                   migration.dest_compute == host)))))

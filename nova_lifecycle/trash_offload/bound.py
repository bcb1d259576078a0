# SPDX-License-Identifier: Apache-2.0
"""Keep what a project's trash holds on hosts within as much as its quota."""

import collections
from collections import abc
import time

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import quota as nova_quota
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.trash_offload import offload
from nova_lifecycle.trash_offload import queries
from nova_lifecycle.trash_offload import rules

#: Seconds that a create waits for offloads that it has outrun.
CREATE_WAIT = 10


def total(amounts: abc.Iterable[rules.Amounts]) -> collections.Counter[str]:
    sums: collections.Counter[str] = collections.Counter()
    for each in amounts:
        sums.update(each)
    return sums


def relieve(
    reached: abc.Iterable[offload.Cell], project_id: str, quota: rules.Amounts,
) -> bool:
    """Offload the oldest servers until the rest are within the quota.

    :returns: False if the trash is past it, and no server can leave.
    """
    found = sorted(
        ((cell, row) for cell in reached
         for row in queries.on_hosts(cell.context, project_id)),
        key=lambda each: each[1].deleted_at)
    staying = total(row.holds for _cell, row in found)
    under_way = {uuid for cell in {cell for cell, _row in found}
                 for uuid in queries.unfinished(cell.context)}
    # Those first, or an older one that has had its wait would be one too many.
    found.sort(key=lambda each: each[1].uuid not in under_way)
    shrinking = False
    for cell, row in found:
        if not rules.exceeded(staying, quota) or not runtime.may_go_on():
            return True
        standing = rules.Standing.LATER
        if row.uuid in under_way or cell.has_turn(row.host):
            standing = cell.offload(row)
        shrinking |= standing is not rules.Standing.STAYS
        if standing is rules.Standing.LEAVING:
            staying.subtract(row.holds)
    return shrinking or not rules.exceeded(staying, quota)


def check_create(project_id: str) -> None:
    """Make room in the project's trash, or refuse it another server."""
    context = contexts.admin()
    used = nova_quota.cells_of(context, project_id)
    held, answering = _held(context, used, project_id)
    if not held:
        return
    quota = nova_quota.Limits(context).of(project_id)
    if not rules.exceeded(held, quota):
        return
    reached = {each.uuid: offload.Cell(cells.target(context, each))
               for each in answering}
    for waited in range(CREATE_WAIT + 1):
        if waited:
            time.sleep(1)
            held, answering = _held(context, answering, project_id)
        shrinking = relieve(
            [reached[each.uuid] for each in answering], project_id, quota)
        if not shrinking:
            break
        # Or quick creates and deletes would outrun the uploads.
        if not rules.exceeded(held, quota, rules.CEILING):
            return
    raise exceptions.TrashOverQuota(rules.refusal(held, quota, shrinking))


def _held(
    context: types.Context, asked: list[types.Cell], project_id: str,
) -> tuple[rules.Amounts, list[types.Cell]]:
    found, _down = cells.gather(
        context, lambda cell: queries.held(cell, project_id), asked)
    return (total(each.get(project_id, {}) for each in found.values()),
            [cell for cell in asked if cell.uuid in found])

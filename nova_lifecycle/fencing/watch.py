# SPDX-License-Identifier: Apache-2.0
"""Opens a case when a host falls silent, and closes it when that is over."""

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.fencing import notifications
from nova_lifecycle.fencing import records
from nova_lifecycle.fencing import rules
from nova_lifecycle.fencing import store
from nova_lifecycle.fencing import survey
from nova_lifecycle.runtime import workers as runtime

LOG = logging.getLogger(__name__)

#: Hosts with these causes are not announced one by one.
_QUIET = (None, records.DRAINED, records.MANY_SILENT)


def look(context: types.Context) -> None:
    # Cases first: a fence that ends between the reads then fails our write.
    cases = store.cases(context)
    if not cases and not conf.CONF.lifecycle.fence_automatic:
        return
    found, unavailable = cells.gather(context, survey.of_cell)
    runtime.for_each(found, lambda cell_id: _follow_cell(
        context, cell_id, found[cell_id], cases))
    for case in cases.values():
        if case.cell_id not in found and case.cell_id not in unavailable:
            # Its cell has been deleted.
            store.close(context, case)


def _follow_cell(
    context: types.Context, cell_id: str, cell: rules.Cell,
    everywhere: dict[str, records.Case],
) -> None:
    watching = conf.CONF.lifecycle.fence_automatic
    cases = [case for case in everywhere.values() if case.cell_id == cell_id]
    was_held = any(case.cause == records.MANY_SILENT for case in cases)
    cases += [records.Case(name, cell_id) for name, host in cell.hosts.items()
              if name not in everywhere and cell.is_silent(host)]
    brake = cell.brake() if watching else None
    runtime.for_each(cases, lambda case: _write(
        context, cell, case, rules.follow(case, cell, brake, watching)))
    if brake and not was_held:
        LOG.error('Cell %s: %s', cell_id, brake)
        notifications.about_brake(context, cell_id, brake)


def _write(
    context: types.Context, cell: rules.Cell, old: records.Case,
    new: records.Case | None,
) -> None:
    if new == old or not (store.save(context, new) if new
                          else old.token and store.close(context, old)):
        return
    host = cell.hosts.get(old.host)
    if host is None or host.forced_down:
        return
    if new and new.cause not in _QUIET and old.cause in _QUIET:
        notifications.about_host(
            context, 'suspect', old.host, records.UNEXAMINED,
            f'No heartbeat since {clock.to_text(host.heartbeat)}.')
    elif old.cause not in _QUIET and not cell.is_silent(host):
        notifications.about_host(
            context, 'recovered', old.host, None, 'Its heartbeat is back.')

# SPDX-License-Identifier: Apache-2.0
"""A conductor's pass over the trash that is on hosts."""

import datetime

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import quota as nova_quota
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.trash_offload import bound
from nova_lifecycle.trash_offload import offload
from nova_lifecycle.trash_offload import queries
from nova_lifecycle.trash_offload import rules

#: Seconds for which trash_offload_after passes over a server that has to stay.
LOOK_AGAIN = 600


class Sweep(runtime.Worker):
    interval_option = 'trash_poll_interval'
    exclusive = 'trash-offload'

    def __init__(self, service: types.Service) -> None:
        super().__init__(service)
        self._passed_over: dict[str, datetime.datetime] = {}

    def run(self, context: types.Context) -> None:
        known = cells.list_cells(context)
        held, _down = cells.gather(context, queries.held, known)
        reached = {each.uuid: offload.Cell(cells.target(context, each))
                   for each in known if held.get(each.uuid)}
        runtime.for_each(reached.values(), lambda cell: runtime.for_each(
            queries.unfinished(cell.context), cell.recover))
        limits = nova_quota.Limits(context)

        def keep_bound(project_id: str) -> None:
            where = [uuid for uuid in reached if project_id in held[uuid]]
            quota = limits.of(project_id)
            if rules.exceeded(
                bound.total(held[uuid][project_id] for uuid in where), quota,
            ):
                bound.relieve(
                    [reached[uuid] for uuid in where], project_id, quota)

        runtime.for_each(sorted(set().union(*held.values())), keep_bound)
        if conf.CONF.lifecycle.trash_offload_after:
            self._passed_over = {
                uuid: until for uuid, until in self._passed_over.items()
                if until > clock.now()}
            runtime.for_each(reached.values(), self._offload_old)

    def _offload_old(self, cell: offload.Cell) -> None:
        since = clock.after(-conf.CONF.lifecycle.trash_offload_after)

        def look(row: queries.Row) -> None:
            if cell.has_turn(row.host) and (
                    cell.offload(row) is rules.Standing.STAYS):
                self._passed_over[row.uuid] = clock.after(LOOK_AGAIN)

        runtime.for_each((
            row for row in queries.on_hosts(cell.context)
            if row.deleted_at <= since and row.uuid not in self._passed_over
        ), look)

# SPDX-License-Identifier: Apache-2.0
"""The passes: a host's over its own trash, and a conductor's over all."""

import functools

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states
from nova_lifecycle.trash import on_host
from nova_lifecycle.trash import purge
from nova_lifecycle.trash import reconcile
from nova_lifecycle.trash import recovery
from nova_lifecycle.trash import rules

LOG = logging.getLogger(__name__)

#: Trashed guests that one pass looks at on the hypervisor.
GUESTS_PER_PASS = 50


class Reclaim(runtime.Worker):
    """Keeps one host's trash: powers it off, and purges what is due."""

    binary = runtime.COMPUTE
    interval_option = 'trash_poll_interval'
    _last_guest_id = 0

    def on_start(self, context: types.Context) -> None:
        self._catch_up(context, None)

    def run(self, context: types.Context) -> None:
        steps = self._catch_up(context, GUESTS_PER_PASS)
        runtime.for_each(
            steps[rules.Step.FINISH_PURGE],
            lambda seen: purge.finish(context, seen.uuid, self.manager))
        due, size = steps[rules.Step.PURGE], purge.BATCH_SIZE
        runtime.for_each(
            (due[start:start + size] for start in range(0, len(due), size)),
            functools.partial(self._purge, context))

    def _purge(self, context: types.Context, batch: list[rows.Seen]) -> None:
        try:
            purge.purge_due(context, batch, self.manager)
        except Exception:
            LOG.exception('A batch could not be purged; trying one by one')
            runtime.for_each(batch, lambda seen: purge.purge_due(
                context, [seen], self.manager))

    def _catch_up(
        self, context: types.Context, count: int | None,
    ) -> dict[rules.Step, list[rows.Seen]]:
        """Take every step but the purges, and return those."""
        manager = self.manager
        survey = recovery.survey_host(
            context, manager.host, conf.CONF.reclaim_instance_interval,
            self._last_guest_id, count)
        found, running = survey['guests'], set(survey['running'])
        self._last_guest_id = found[-1][0] if len(found) == count else 0
        steps = {
            rules.Step(step): list(map(servers.seen_from_wire, wanting))
            for step, wanting in survey['steps'].items()}
        runtime.for_each(
            steps[rules.Step.FINISH_TASK],
            functools.partial(on_host.repeat_cast, manager, context))

        def look(guest: tuple[int, str]) -> None:
            if states.may_be_running(
                    guests.power_of(manager, guests.handle(*guest))):
                running.add(guest[1])

        runtime.for_each(found, look)
        runtime.for_each(sorted(running), functools.partial(
            on_host.power_off_if_running, manager, context))
        return steps


class Sweep(runtime.Worker):
    interval_option = 'trash_poll_interval'
    exclusive = 'trash-sweep'

    def __init__(self, service: types.Service) -> None:
        super().__init__(service)
        self._last_mapped: dict[str, int] = {}
        self._last_manifest: dict[str, str] = {}

    def run(self, context: types.Context) -> None:
        runtime.for_each_cell(context, self._sweep)

    def _sweep(self, cell: types.Context) -> None:
        recovery.sweep_cell(cell)
        self._last_mapped[cell.cell_uuid] = reconcile.mend_mappings(
            cell, self._last_mapped.get(cell.cell_uuid, 0))
        self._last_manifest[cell.cell_uuid] = reconcile.drop_manifests(
            cell, self._last_manifest.get(cell.cell_uuid, ''))

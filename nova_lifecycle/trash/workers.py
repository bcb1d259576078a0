# SPDX-License-Identifier: Apache-2.0
"""What the trash runs inside nova-compute and nova-conductor."""

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import on_host
from nova_lifecycle.trash import reconcile
from nova_lifecycle.trash import recovery


class _TrashWorker(runtime.Worker):

    @property
    def interval(self) -> float:
        return conf.CONF.lifecycle.trash_poll_interval


class Reclaim(_TrashWorker):
    binary = runtime.COMPUTE

    def __init__(self, service: types.Service) -> None:
        super().__init__(service)
        self._pass = on_host.HostPass(service.manager, self.stopping)

    def on_start(self, context: types.Context) -> None:
        self._pass.after_restart(context)

    def run(self, context: types.Context) -> None:
        self._pass.run(context)


class Sweep(_TrashWorker):
    binary = runtime.CONDUCTOR

    def __init__(self, service: types.Service) -> None:
        super().__init__(service)
        self._last_mapped: dict[str, int] = {}

    def run(self, context: types.Context) -> None:
        cells.for_each(context, self._sweep)

    def _sweep(self, cell: types.Context) -> None:
        recovery.sweep_cell(cell, self.stopping)
        self._last_mapped[cell.cell_uuid] = reconcile.mend_mappings(
            cell, self._last_mapped.get(cell.cell_uuid, 0))


class TrashEndpoint(runtime.Endpoint):
    binary = runtime.CONDUCTOR

    def survey_trash(
        self,
        context: types.Context,
        host: str,
        reclaim_interval: int,
        after_id: int,
        guests: int | None,
    ) -> recovery.Survey:
        return recovery.survey_host(
            context, host, reclaim_interval, after_id, guests)

    def mark_mapping_deleted(
        self, context: types.Context, server_id: str,
    ) -> None:
        nova_delete.write_mapping(context, server_id, deleted=True)


WORKERS: list[type[runtime.Worker]] = [Reclaim, Sweep]


ENDPOINTS: list[type[runtime.Endpoint]] = [TrashEndpoint]


SYSTEM_METADATA_KEYS = list(entry.KEYS)

# SPDX-License-Identifier: Apache-2.0
"""What the trash runs inside nova-compute and nova-conductor."""

import functools
import typing as ty

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import on_host
from nova_lifecycle.trash import purge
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
        self._pass = recovery.HostPass(service.manager, self.stopping)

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
        nova_delete.mark_mapping(context, server_id, deleted=True)


def _soft_delete_instance(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    on_host.soft_delete_on_host(
        manager, context, instance.uuid,
        functools.partial(nova_method, manager))


def _restore_instance(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
) -> None:
    on_host.restore_on_host(
        manager, context, instance.uuid,
        functools.partial(nova_method, manager))


def _terminate_instance(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    bdms: ty.Any,
) -> None:
    if entry.is_trashed(instance):
        purge.finish(context, instance.uuid, manager)
    else:
        nova_method(manager, context, instance, bdms)


def _instance_update(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
    instance: types.Instance,
    **values: ty.Any,
) -> None:
    if not reconcile.belongs_to_trash(context, instance.uuid):
        nova_method(manager, context, instance, **values)


def _set_instance_obj_error_state(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    instance: types.Instance,
    clean_task_state: bool = False,
) -> None:
    if not reconcile.belongs_to_trash(instance.obj_context, instance.uuid):
        nova_method(manager, instance, clean_task_state)


def _reclaim_queued_deletes(
    nova_method: runtime.NovaMethod,
    manager: types.ComputeManager,
    context: types.Context,
) -> None:
    """Leave it to Reclaim: Nova's task ignores locks, and races restores."""


WORKERS: list[type[runtime.Worker]] = [Reclaim, Sweep]


ENDPOINTS: list[type[runtime.Endpoint]] = [TrashEndpoint]
METHOD_HOOKS: dict[str, runtime.NovaMethod] = {
    'soft_delete_instance': _soft_delete_instance,
    'restore_instance': _restore_instance,
    'terminate_instance': _terminate_instance,
    '_instance_update': _instance_update,
    '_set_instance_obj_error_state': _set_instance_obj_error_state,
    '_reclaim_queued_deletes': _reclaim_queued_deletes,
}
SYSTEM_METADATA_KEYS = list(entry.KEYS)

# SPDX-License-Identifier: Apache-2.0
"""Delete the copies that are due, and end rebuilds that were cut short."""

import functools

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import root_volume
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.rebuild import copies
from nova_lifecycle.rebuild import keep
from nova_lifecycle.rebuild import store
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.stop import service as stop

PAGE_LENGTH = 500


class Sweep(runtime.Worker):
    interval_option = 'offload_poll_interval'
    exclusive = 'disk-copies'

    def run(self, context: types.Context) -> None:
        marker = ''
        while page := store.servers(context, clock.now(), PAGE_LENGTH, marker):
            marker = list(page)[-1]
            by_cell, _down = cells.gather(context, functools.partial(
                servers.existing, uuids=list(page)))
            there = set().union(*by_cell.values())
            runtime.for_each(
                (uuid for uuid, due in page.items()
                 if due or uuid not in there),
                functools.partial(_tidy, context))
        runtime.for_each_cell(context, lambda cell: runtime.for_each(
            servers.with_task(cell, [task_states.REBUILDING],
                              vm_state=vm_states.SHELVED_OFFLOADED),
            functools.partial(_end_without_host, cell)))


def _tidy(context: types.Context, server_id: str) -> None:
    try:
        cell, instance = cells.find_server(context, server_id)
    except exceptions.NotFound:
        for copy in store.of_server(context, server_id):
            copies.delete(context, copy, gone=True)
    else:
        copies.tidy(cell, instance)


def _end_without_host(context: types.Context, uuid: str) -> None:
    instance = servers.load(context, uuid)
    if not (instance and stop.is_offloaded(instance) and
            instance.task_state == task_states.REBUILDING and
            keep.KEEPING not in instance.system_metadata and
            stop.is_overdue(instance)):
        return
    root = root_volume.of(instance)
    if root is None or not root_volume.is_at_work(root):
        action_log.fail_latest(
            context, uuid, 'rebuild',
            f'The rebuild may be unfinished. {keep.INTERRUPTED}')
        stop.write(context, instance, {keep.REPLACING: None}, task_state=None)

# SPDX-License-Identifier: Apache-2.0
"""Keep Nova from ending a task that only a drain knows how to end."""

import typing as ty

from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation.drain import on_host
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import hooks
from nova_lifecycle import states


def _busy(instance: types.Instance, way_out: str) -> exceptions.Conflict:
    return exceptions.Busy(
        f'Server {instance.uuid} is being moved by a drain, and its guest or '
        f'its disks may be on another host. {way_out} "openstack host drain '
        f'show" says how far the move has come.')


def _check_reset(context: types.Context, instance: types.Instance) -> None:
    migration = on_host.open_move(context, instance)
    if migration and all(
        hosts.state_of(context, host) is not states.HostState.FENCED
        for host in (migration.source_compute, migration.dest_compute) if host
    ):
        raise _busy(
            instance, 'The drain ends or undoes the move by itself. If a host '
            'is dead, have it marked forced down.')


def _evacuate(call: hooks.Call) -> ty.Any:
    now = servers.load(call.context, call.instance.uuid) if (
        call.instance.task_state) else None
    if now and on_host.open_move(call.context, now):
        raise _busy(now, 'Try again once the drain has settled the move.')
    return call()


def _init_instance(call: hooks.Call) -> None:
    """Nova would free the server, though its guest may have left."""
    if on_host.open_move(call.context, call.instance):
        on_host.after_restart(call.manager, call.instance)
    else:
        call()


GUARDS: dict[str, hooks.Guard] = {'reset_state': _check_reset}
METHODS: dict[str, hooks.MethodHook] = {
    'API.evacuate': hooks.answering(_evacuate),
    'ComputeManager._init_instance': _init_instance,
}

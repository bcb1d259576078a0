# SPDX-License-Identifier: Apache-2.0
"""Stop and hold a server for a transfer, ask its host, and let it go again."""

from collections import abc
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.adapters.nova import custody
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle import states
from nova_lifecycle.transfer import planner
from nova_lifecycle.transfer import records
from nova_lifecycle.transfer import rules
from nova_lifecycle.trash import service as trash


class Later(Exception):
    """The message says what the transfer waits for."""


def host_is_fenced(instance: types.Instance) -> bool:
    return bool(instance.host) and hosts.state_for(
        instance.obj_context, instance) is states.HostState.FENCED


def _ask_host(
    instance: types.Instance, method: str, **args: ty.Any,
) -> ty.Any:
    """Return ``NotImplemented`` if it has no host, or a fenced one."""
    state = hosts.state_for(instance.obj_context, instance)
    if state is states.HostState.FENCED:
        return NotImplemented
    if state is states.HostState.SILENT:
        raise Later(f'The host of server {instance.uuid} is not '
                     f'answering, and is not forced down.')
    try:
        return rpc.compute(instance.obj_context, instance.host).call(
            instance.obj_context, method, server_id=instance.uuid, **args)
    except Exception as error:
        if rpc.lacks_plugin(error) or 'NoSuchMethod' in repr(error):
            raise exceptions.Conflict(
                f'The host of server {instance.uuid} lacks this release '
                f'of the plugin. Upgrade it, or offload the server.',
            ) from error
        raise


def step_on_host(
    instance: types.Instance, step: str, **args: ty.Any,
) -> bool:
    """Return False if there is no host to take the step."""
    answer = _ask_host(instance, step, **args)
    if answer is False:
        raise exceptions.ServerChanged(instance.uuid)
    return answer is True


def hold(
    transfer: records.Transfer, instance: types.Instance,
    save: abc.Callable[[], object],
) -> None:
    """Stop it if need be, and give it a task that keeps others off."""
    if states.is_in_transfer(instance):
        return
    cell, state = instance.obj_context, planner.state_of(instance)
    if instance.task_state == task_states.POWERING_OFF:
        raise Later(f'Server {instance.uuid} is shutting down.')
    if problem := rules.why_busy(state):
        raise Later(f'Server {instance.uuid}: {problem}')
    if problem := rules.why_not(state, transfer.plan.leaves_project):
        raise exceptions.Conflict(f'Server {instance.uuid}: {problem}')
    if transfer.plan.leaves_project:
        is_off = _ask_host(instance, 'is_off_for_transfer')
        if instance.vm_state == vm_states.ACTIVE:
            if instance.uuid not in transfer.progress.stopped:
                transfer.progress.stopped.append(instance.uuid)
            save()
            custody.stop(cell, instance)
            raise Later(f'Server {instance.uuid} is shutting down.')
        if is_off is False:
            raise Later(f'The guest of {instance.uuid} still runs.')
    servers.swap(cell, instance, task_state=states.TRANSFER_TASK)


def release(transfer: records.Transfer, instance: types.Instance) -> None:
    if not states.is_in_transfer(instance):
        return
    # If its host died half way, the next start connects the rest.
    keys = {trash.TO_CONNECT: 'True'} if (
        transfer.plan.volumes and attachments.awaits_host(instance)) else None
    values: dict[str, str | None] = {'task_state': None}
    if instance.uuid in transfer.progress.stopped and (
            instance.vm_state == vm_states.STOPPED and
            host_is_fenced(instance)):
        values['vm_state'] = vm_states.ACTIVE
    servers.swap(instance.obj_context, instance, keys, **values)


def start(instance: types.Instance) -> None:
    cell = instance.obj_context
    if instance.task_state in (
            task_states.POWERING_OFF, *task_states.rebuild_states):
        raise Later(f'Server {instance.uuid} is to be started, once it '
                     f'is no longer {instance.task_state}.')
    if instance.task_state or instance.vm_state != vm_states.STOPPED:
        return
    if host_is_fenced(instance):
        # Like any that ran when its host died, so an evacuation boots it.
        servers.swap(cell, instance, vm_state=vm_states.ACTIVE)
    elif hosts.can_reach(cell, instance):
        custody.start(cell, instance)
    else:
        raise Later(f'Server {instance.uuid} is to be started, once its '
                     f'host answers or is forced down.')

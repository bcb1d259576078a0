# SPDX-License-Identifier: Apache-2.0
"""Bring an offloaded server back: the API's part, and the conductor's."""

from collections import abc
import contextlib
import dataclasses
import time

from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import groups
from nova_lifecycle.adapters.nova import hints as hint_rules
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters import placement
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import hooks
from nova_lifecycle.runtime import leases
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states
from nova_lifecycle.stop import rules
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import state
from nova_lifecycle.stop import waiting

LOG = logging.getLogger(__name__)

#: Seconds after which a conductor that died gives up a server group's lease.
GROUP_LEASE = 60
#: Seconds to wait for the last host to take its name off the server.
HOST_LETS_GO = 10

NOT_STARTED = 'Not started; still offloaded, with its data.'


def start(context: types.Context, instance: types.Instance) -> bool:
    """Unshelve a server that a stop offloaded. False for any other."""
    offload = state.read(context, instance)
    if offload is None or instance.vm_state not in states.SHELVED_STATES:
        if state.LEFTOVER in instance.system_metadata:
            snapshots.for_server(context, instance.uuid)
        state.stage(instance, {state.RETAIN: None, state.LEFTOVER: None})
        return False
    shelve.can(context, instance, 'unshelve', fatal=True)
    locks.check_lock(context, instance)
    if offload.stalled and instance.host and (
            instance.task_state == task_states.SHELVING_OFFLOADING):
        shelve.repeat_offload(context, instance)
    if instance.task_state:
        raise exceptions.Busy(
            f'Server {instance.uuid} cannot be started while its task state '
            f'is {instance.task_state}. Try again when that has ended. '
            f'{offload.stalled or ""}'.strip())
    state.stage(instance, {state.REQUEST: context.request_id})
    try:
        shelve.unshelve(context, instance)
    except Exception as error:
        now = dataclasses.replace(offload, request=context.request_id).reload()
        if now is None or now.instance.task_state != task_states.UNSHELVING:
            raise
        LOG.exception('Could not begin the start', instance=instance)
        undo(now, action_log.describe(error))
        raise exceptions.Unavailable(
            f'Server {instance.uuid} could not be handed to a conductor. It '
            f'is still offloaded. Try again later.') from error
    return True


def await_host(instance: types.Instance) -> bool:
    """Return whether it is offloaded, once its host has let go of it.

    Nova shows the status first, and clears the host in a later save.
    """
    deadline = time.monotonic() + HOST_LETS_GO
    while state.is_offloaded(instance) and instance.host and (
            not instance.task_state):
        if time.monotonic() > deadline:
            raise exceptions.Busy(
                f'The host of server {instance.uuid} has yet to let go of it. '
                f'Try again in a minute.')
        time.sleep(0.25)
        instance.refresh()
    return state.is_offloaded(instance)


def schedule(offload: state.Offload, call: hooks.Call) -> None:
    """Wrap the conductor's unshelve. It may end later."""
    context, instance = offload.context, offload.instance
    group = groups.strict_group(call.arg(3, 'request_spec'))
    name = f'group-{group.uuid}' if group else instance.uuid
    deadline = time.monotonic() + HOST_LETS_GO

    def attempt() -> bool:
        context.update_store()
        with locks.scheduling_lock(instance.uuid):
            now = offload.reload()
            if not now or now.instance.task_state != task_states.UNSHELVING:
                LOG.info('Dropping a start that came too late',
                         instance=instance)
                return True
            # The last save of an offload clears the host, and checks nothing.
            if (now.instance.vm_state == vm_states.SHELVED_OFFLOADED and
                    now.instance.host and time.monotonic() < deadline):
                return False
            lease = leases.Named(name)
            if group and not lease.hold(context, GROUP_LEASE):
                return False
            try:
                _schedule(offload, now.instance.vm_state, call)
            finally:
                lease.release(context)
            return True

    waiting.submit(name, attempt)


def schedule_plain(call: hooks.Call) -> None:
    """Wrap the conductor's unshelve of a server that was shelved by hand."""
    context, instance = call.context, call.instance
    spec = call.arg(3, 'request_spec')
    with runtime.sparing(f'the hints of server {instance.uuid}'):
        hint_rules.drop_void_hints(context, spec)
    call()
    if instance.task_state is None and (
            binding := hint_rules.binding(context, spec)):
        action_log.record_failure(
            context, instance.uuid, context.request_id, 'lifecycle_start',
            rules.no_host(binding), conf.CONF.host)


def _schedule(offload: state.Offload, vm_state: str, call: hooks.Call) -> None:
    context, instance = offload.context, offload.instance
    spec = call.arg(3, 'request_spec')
    if vm_state == vm_states.SHELVED and not offload.committed:
        # Nova powers it on where it is, and so the offload is over.
        offload.write(state.NO_KEYS)
        call()
        return
    # A plain unshelve chooses its own zone: the way out of a full one.
    zone = offload.zone if offload.request == context.request_id else None
    offload = dataclasses.replace(offload, request=context.request_id)
    # Nova saves system_metadata whole. Without the snapshot's id, it would
    # boot the server from its first image.
    offload.write({state.REQUEST: offload.request, state.DESTINATION: None,
                   'shelved_image_id': offload.snapshot})
    if vm_state != vm_states.SHELVED_OFFLOADED:
        undo(offload, f'It is {vm_state} just now.')
        return

    try:
        placement.release_all(context, instance.uuid)
        hint_rules.drop_void_hints(context, spec)
        in_default_zone = zone and hint_rules.keep_in_zone(context, spec, zone)
        _place_in_group(context, instance, spec)
        call()
        if instance.task_state is not None:
            return
        binding = hint_rules.binding(context, spec)
        if in_default_zone:
            binding.insert(0, f'in zone {conf.CONF.default_availability_zone}')
        reason = rules.no_host(binding)
    except Exception as error:
        LOG.exception('Could not schedule the start', instance=instance)
        reason = action_log.describe(error)
    now = offload.reload()
    if now and now.instance.task_state in (None, task_states.UNSHELVING):
        _after_failure(now, reason)


def _place_in_group(
    context: types.Context,
    instance: types.Instance,
    spec: hint_rules.RequestSpec,
) -> None:
    """Tell the scheduler where the rest of the group is, or is going.

    It does not see a member until that has been spawned, and an unshelve has
    no late check.
    """
    group = groups.strict_group(spec)
    if group is None:
        return
    hosts = list(filter(None, (
        _host_of(context, member, group)
        for member in groups.other_members(context, instance, group))))
    if group.policy == 'affinity':
        groups.join_hosts(spec, hosts)
    else:
        groups.avoid_hosts(spec, rules.full_hosts(hosts, group.max_per_host))


def _host_of(
    context: types.Context, member: types.Instance, group: groups.Group,
) -> str | None:
    if member.vm_state == vm_states.SOFT_DELETED:
        # As in Nova, the trash holds its place but attracts nobody.
        return None if group.policy == 'affinity' else member.host
    if member.host and member.vm_state != vm_states.SHELVED_OFFLOADED:
        return member.host
    return placement.claimed_host(context, member.uuid)


def _after_failure(offload: state.Offload, reason: str) -> None:
    context, instance = offload.context, offload.instance
    if instance.vm_state == vm_states.ERROR and instance.task_state:
        # Nova could not see the snapshot, which may be for now only.
        offload.write(vm_state=vm_states.SHELVED_OFFLOADED)
    if instance.task_state:
        undo(offload, reason)
        return
    offload.failed('start', f'{NOT_STARTED} {reason}')
    if placement.claimed_host(context, instance.uuid):
        with contextlib.suppress(exceptions.ServerChanged):
            release(context, instance)


def undo(offload: state.Offload, reason: str) -> None:
    """Give up a start of which no host has anything."""
    if offload.instance.vm_state != vm_states.SHELVED_OFFLOADED:
        offload.failed('start', f'Not started. {reason}')
        offload.write(task_state=None)
    else:
        release(offload.context, offload.instance,
                lambda: offload.failed('start', f'{NOT_STARTED} {reason}'))


def release(
    context: types.Context,
    instance: types.Instance,
    once_claimed: abc.Callable[[], object] = lambda: None,
) -> None:
    # This task state keeps a late cast and a new start out meanwhile.
    state.write(
        context, instance, {state.DESTINATION: None},
        task_state=task_states.SHELVING_OFFLOADING, **shelve.NO_HOST)
    once_claimed()
    try:
        placement.release_all(context, instance.uuid)
    except Exception:
        LOG.exception('Its next start or its deletion will free its claim',
                      instance=instance)
    state.write(context, instance, task_state=None)


def release_if_offloaded(context: types.Context, uuid: str) -> None:
    """Free what the scheduler claimed for a start that was given up."""
    instance = servers.load(context, uuid)
    if instance and instance.vm_state == vm_states.SHELVED_OFFLOADED and (
            not instance.task_state and not instance.host):
        with contextlib.suppress(exceptions.ServerChanged):
            release(context, instance)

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
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle import states
from nova_lifecycle.stop import rules
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import state
from nova_lifecycle.stop import store
from nova_lifecycle.stop import waiting

LOG = logging.getLogger(__name__)

#: Seconds after which a conductor that died gives up a server group's turn.
GROUP_TURN = 60
#: Seconds to wait for the last host to take its name off the server.
HOST_LETS_GO = 10

NOT_STARTED = 'Not started; still offloaded, with its data.'


def start(context: types.Context, instance: types.Instance) -> bool:
    """Unshelve a server that a stop offloaded. False for any other."""
    mark = state.read(instance)
    if mark is None or instance.vm_state not in states.SHELVED_STATES:
        if state.LEFTOVER in instance.system_metadata:
            snapshots.for_server(context, instance.uuid)
        state.stage(instance, {state.RETAIN: None, state.LEFTOVER: None})
        return False
    shelve.can(context, instance, 'unshelve', fatal=True)
    locks.check_lock(context, instance)
    if mark.stalled and instance.host and (
            instance.task_state == task_states.SHELVING_OFFLOADING):
        shelve.repeat_offload(context, instance)
    if instance.task_state:
        raise exceptions.Conflict(
            f'Server {instance.uuid} cannot be started while its task state '
            f'is {instance.task_state}. Try again when that has ended. '
            f'{mark.stalled or ""}'.strip())
    mark = dataclasses.replace(mark, request=context.request_id)
    state.stage(instance, {state.REQUEST: mark.request})
    try:
        shelve.unshelve(context, instance)
    except Exception as error:
        now = state.reload(context, instance, mark)
        if now is None or now[0].task_state != task_states.UNSHELVING:
            raise
        LOG.exception('Could not begin the start', instance=instance)
        undo(context, *now, action_log.describe(error))
        raise exceptions.Unavailable(
            f'Server {instance.uuid} could not be handed to a conductor. It '
            f'is still offloaded. Try again later.') from error
    return True


def schedule(
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
    spec: hint_rules.RequestSpec,
    nova_unshelve: abc.Callable[[], object],
) -> None:
    """Wrap the conductor's unshelve of a marked server. It may end later."""
    group = groups.strict_group(spec)
    name = f'group-{group.uuid}' if group else instance.uuid
    deadline = time.monotonic() + HOST_LETS_GO

    def attempt() -> bool:
        context.update_store()
        with locks.scheduling_lock(instance.uuid):
            now = state.reload(context, instance, mark)
            if now is None or now[0].task_state != task_states.UNSHELVING:
                LOG.info('Dropping a start that came too late',
                         instance=instance)
                return True
            current = now[0]
            # The last save of an offload clears the host, and checks nothing.
            if (current.vm_state == vm_states.SHELVED_OFFLOADED and
                    current.host and time.monotonic() < deadline):
                return False
            with (_excluding_others(context, name) if group else
                  contextlib.nullcontext(True)) as alone:
                if alone:
                    _schedule(
                        context, instance, current, mark, spec, nova_unshelve)
                return alone

    waiting.submit(name, attempt)


def schedule_plain(
    context: types.Context,
    instance: types.Instance,
    spec: hint_rules.RequestSpec,
    nova_unshelve: abc.Callable[[], object],
) -> None:
    """Wrap the conductor's unshelve of a server that was shelved by hand."""
    current = servers.load(context, instance.uuid, ['system_metadata'])
    if (current is None or current.task_state != task_states.UNSHELVING or
            state.read(current)):
        LOG.info('Dropping an unshelve that came too late', instance=instance)
        return
    try:
        hint_rules.drop_void_hints(context, spec)
    except Exception:
        LOG.exception('Keeping all of its hints', instance=instance)
    nova_unshelve()
    if instance.task_state is None and (
            binding := hint_rules.binding(context, spec)):
        action_log.record_failure(
            context, instance.uuid, context.request_id, 'lifecycle_start',
            rules.no_host(binding), conf.CONF.host)


def _schedule(
    context: types.Context,
    instance: types.Instance,
    current: types.Instance,
    mark: state.Offload,
    spec: hint_rules.RequestSpec,
    nova_unshelve: abc.Callable[[], object],
) -> None:
    if current.vm_state == vm_states.SHELVED and not mark.committed:
        # Nova powers it on where it is, and so the offload is over.
        state.write(context, instance, state.NO_KEYS)
        nova_unshelve()
        return
    by_start = mark.request == context.request_id
    mark = dataclasses.replace(mark, request=context.request_id)
    # Nova saves system_metadata whole. Without the snapshot's id, it would
    # boot the server from its first image.
    state.write(context, instance, {
        state.REQUEST: mark.request, state.DESTINATION: None,
        'shelved_image_id': mark.snapshot})
    if current.vm_state != vm_states.SHELVED_OFFLOADED:
        undo(context, instance, mark, f'It is {current.vm_state} just now.')
        return

    try:
        placement.release_all(context, instance.uuid)
        hint_rules.drop_void_hints(context, spec)
        # A plain unshelve chooses its own zone: the way out of a full one.
        in_default_zone = by_start and mark.zone and hint_rules.keep_in_zone(
            context, spec, mark.zone)
        _place_in_group(context, instance, spec)
        nova_unshelve()
        if instance.task_state is not None:
            return
        binding = hint_rules.binding(context, spec)
        if in_default_zone:
            binding.insert(0, f'in zone {conf.CONF.default_availability_zone}')
        reason = rules.no_host(binding)
    except Exception as error:
        LOG.exception('Could not schedule the start', instance=instance)
        reason = action_log.describe(error)
    _after_failure(context, instance, mark, reason)


@contextlib.contextmanager
def _excluding_others(context: types.Context, name: str) -> abc.Iterator[bool]:
    """Yield whether this is the one conductor that schedules in a group."""
    ends_at = clock.after(GROUP_TURN)
    if not store.take_turn(context, name, clock.now(), ends_at):
        yield False
        return
    try:
        yield True
    finally:
        try:
            store.end_turn(context, name, ends_at)
        except Exception:
            LOG.exception('The lease %s will lapse by itself', name)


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


def _after_failure(
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
    reason: str,
) -> None:
    now = state.reload(context, instance, mark)
    if now is None or now[0].task_state not in (None, task_states.UNSHELVING):
        return
    current = now[0]
    if current.vm_state == vm_states.ERROR and current.task_state:
        # Nova could not see the snapshot, which may be for now only.
        state.write(context, current, vm_state=vm_states.SHELVED_OFFLOADED)
    if current.task_state:
        undo(context, current, mark, reason)
        return
    state.failed(context, current, mark, 'start', f'{NOT_STARTED} {reason}')
    if placement.claimed_host(context, instance.uuid):
        with contextlib.suppress(exceptions.ServerChanged):
            _release(context, current)


def undo(
    context: types.Context,
    instance: types.Instance,
    mark: state.Offload,
    reason: str,
) -> None:
    """Give up a start of which no host has anything."""
    if instance.vm_state != vm_states.SHELVED_OFFLOADED:
        state.failed(
            context, instance, mark, 'start', f'Not started. {reason}')
        state.write(context, instance, task_state=None)
    else:
        _release(context, instance, lambda: state.failed(
            context, instance, mark, 'start', f'{NOT_STARTED} {reason}'))


def _release(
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


def make_offloaded(context: types.Context, instance: types.Instance) -> None:
    """Correct the state of a server that is on no host."""
    servers.swap(context, instance, vm_state=vm_states.SHELVED_OFFLOADED,
                 task_state=task_states.SHELVING_OFFLOADING)
    _release(context, instance)


def release_if_offloaded(
    context: types.Context, instance: types.Instance,
) -> None:
    """Free what the scheduler claimed for a start that was given up."""
    if (instance.vm_state, instance.task_state, instance.host) == (
            vm_states.SHELVED_OFFLOADED, None, None):
        with contextlib.suppress(exceptions.ServerChanged):
            _release(context, instance)

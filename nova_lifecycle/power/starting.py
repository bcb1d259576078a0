# SPDX-License-Identifier: Apache-2.0
"""Bring an offloaded server back: the API's part, and the conductor's."""

from collections import abc
import contextlib
import dataclasses
import time

from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters import action_log
from nova_lifecycle.adapters import deletion
from nova_lifecycle.adapters import placing
from nova_lifecycle.adapters import power_queries
from nova_lifecycle.adapters import shelving
from nova_lifecycle.adapters import shelving_host
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle.db import power as db
from nova_lifecycle import exceptions
from nova_lifecycle.power import cleanup
from nova_lifecycle.power import mark as marks
from nova_lifecycle.power import records
from nova_lifecycle.power import rules

LOG = logging.getLogger(__name__)

#: Seconds after which a conductor that died gives up a server group's turn.
GROUP_TURN = 60
#: Seconds to wait for the last host to take its name off the server.
HOST_LETS_GO = 10
POLL = 0.2

NOT_STARTED = 'Not started; still offloaded, with its data.'


def start(context: types.Context, instance: types.Instance) -> bool:
    """Unshelve a server that a stop offloaded. False for any other."""
    mark = marks.read(instance)
    if mark is None or instance.vm_state not in power_queries.SHELVED_STATES:
        if marks.LEFTOVER in instance.system_metadata:
            cleanup.for_server(context, instance.uuid)
        marks.stage(instance, {marks.RETAIN: None, marks.LEFTOVER: None})
        return False
    shelving.can(context, instance, 'unshelve', fatal=True)
    deletion.check_lock(context, instance)
    if mark.stalled and instance.host and (
            instance.task_state == task_states.SHELVING_OFFLOADING):
        shelving.repeat_offload(context, instance)
    if instance.task_state:
        raise exceptions.Conflict(
            f'Server {instance.uuid} cannot be started while its task state '
            f'is {instance.task_state}. Try again when that has ended. '
            f'{mark.stalled or ""}'.strip())
    mark = dataclasses.replace(mark, request=context.request_id)
    marks.stage(instance, {marks.REQUEST: mark.request})
    try:
        shelving.unshelve(context, instance)
    except Exception as error:
        now = records.reload(context, instance, mark)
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
    mark: marks.Mark,
    spec: placing.RequestSpec,
    nova_unshelve: abc.Callable[[], object],
) -> None:
    """Wrap the conductor's unshelve of a marked server."""
    current = _wait_for_host_to_let_go(context, instance, mark)
    if current is None:
        LOG.info('Dropping a start that came too late', instance=instance)
        return
    if current.vm_state == vm_states.SHELVED and not mark.committed:
        # Nova powers it on where it is, and so the offload is over.
        records.write(context, instance, marks.NO_KEYS)
        nova_unshelve()
        return
    by_start = mark.request == context.request_id
    mark = dataclasses.replace(mark, request=context.request_id)
    # Nova saves system_metadata whole. Without the snapshot's id, it would
    # boot the server from its first image.
    records.write(context, instance, {
        marks.REQUEST: mark.request, marks.DESTINATION: None,
        'shelved_image_id': mark.snapshot})
    if current.vm_state != vm_states.SHELVED_OFFLOADED:
        undo(context, instance, mark, f'It is {current.vm_state} just now.')
        return

    try:
        placing.release(context, instance.uuid)
        # A plain unshelve chooses its own zone: the way out of a full one.
        if by_start and mark.zone:
            placing.keep_in_zone(context, instance, spec, mark.zone)
        with _place_in_group(context, instance, spec):
            nova_unshelve()
    except Exception as error:
        LOG.exception('Could not schedule the start', instance=instance)
        reason = action_log.describe(error)
    else:
        if instance.task_state is not None:
            return
        zone = spec.availability_zone or (mark.zone if by_start else None)
        reason = 'No valid host was found: none has room for it{}{}.'.format(
            f' in zone {zone}' if zone else '',
            ' and suits its server group' if placing.strict_group(spec)
            else '') + ' Try again later.'
    _after_failure(context, instance, mark, reason)


def _wait_for_host_to_let_go(
    context: types.Context, instance: types.Instance, mark: marks.Mark,
) -> types.Instance | None:
    # The last save of an offload clears the host, and checks nothing first.
    deadline = time.monotonic() + HOST_LETS_GO
    while (now := records.reload(context, instance, mark)) and (
            now[0].task_state == task_states.UNSHELVING):
        current = now[0]
        if (not current.host or time.monotonic() > deadline or
                current.vm_state != vm_states.SHELVED_OFFLOADED):
            return current
        time.sleep(POLL)
    return None


@contextlib.contextmanager
def _place_in_group(
    context: types.Context,
    instance: types.Instance,
    spec: placing.RequestSpec,
) -> abc.Iterator[None]:
    """Schedule a group's members in turn, each knowing where the rest go.

    The scheduler does not see a member until it has been spawned, and an
    unshelve has no late check.
    """
    group = placing.strict_group(spec)
    if group is None:
        yield
        return
    name = f'group-{group.uuid}'
    deadline = time.monotonic() + GROUP_TURN + 1
    while not db.take_turn(
            context, name, clock.now(), ends_at := clock.after(GROUP_TURN)):
        if time.monotonic() > deadline:
            raise exceptions.Unavailable(
                'Other members of its server group are being started. Try '
                'again later.')
        time.sleep(POLL)
    try:
        hosts = list(filter(None, (
            _host_of(context, member, group)
            for member in placing.other_members(context, instance, group))))
        if group.policy == 'affinity':
            placing.join_hosts(spec, hosts)
        else:
            placing.avoid_hosts(
                spec, rules.full_hosts(hosts, group.max_per_host))
        yield
    finally:
        try:
            db.end_turn(context, name, ends_at)
        except Exception:
            LOG.exception('The turn of server group %s will lapse', group.uuid)


def _host_of(
    context: types.Context, member: types.Instance, group: placing.Group,
) -> str | None:
    if member.vm_state == vm_states.SOFT_DELETED:
        # As in Nova, the trash holds its place but attracts nobody.
        return None if group.policy == 'affinity' else member.host
    if member.host and member.vm_state != vm_states.SHELVED_OFFLOADED:
        return member.host
    return placing.claimed_host(context, member.uuid)


def _after_failure(
    context: types.Context,
    instance: types.Instance,
    mark: marks.Mark,
    reason: str,
) -> None:
    now = records.reload(context, instance, mark)
    if now is None or now[0].task_state not in (None, task_states.UNSHELVING):
        return
    current = now[0]
    if current.vm_state == vm_states.ERROR and current.task_state:
        # Nova could not see the snapshot, which may be for now only.
        records.write(context, current, vm_state=vm_states.SHELVED_OFFLOADED)
    if current.task_state:
        undo(context, current, mark, reason)
        return
    records.failed(context, current, mark, 'start', f'{NOT_STARTED} {reason}')
    if placing.claimed_host(context, instance.uuid):
        with contextlib.suppress(exceptions.ServerChanged):
            _release(context, current)


def undo(
    context: types.Context,
    instance: types.Instance,
    mark: marks.Mark,
    reason: str,
) -> None:
    """Give up a start of which no host has anything."""
    if instance.vm_state != vm_states.SHELVED_OFFLOADED:
        records.failed(
            context, instance, mark, 'start', f'Not started. {reason}')
        records.write(context, instance, task_state=None)
    else:
        _release(context, instance, lambda: records.failed(
            context, instance, mark, 'start', f'{NOT_STARTED} {reason}'))


def _release(
    context: types.Context,
    instance: types.Instance,
    once_claimed: abc.Callable[[], object] = lambda: None,
) -> None:
    # This task state keeps a late cast and a new start out meanwhile.
    records.write(
        context, instance, {marks.DESTINATION: None},
        task_state=task_states.SHELVING_OFFLOADING, **shelving_host.NO_HOST)
    once_claimed()
    try:
        placing.release(context, instance.uuid)
    except Exception:
        LOG.exception('Its next start or its deletion will free its claim',
                      instance=instance)
    records.write(context, instance, task_state=None)


def release_if_offloaded(
    context: types.Context, instance: types.Instance,
) -> None:
    """Free what the scheduler claimed for a start that was given up."""
    if (instance.vm_state, instance.task_state, instance.host) == (
            vm_states.SHELVED_OFFLOADED, None, None):
        with contextlib.suppress(exceptions.ServerChanged):
            _release(context, instance)

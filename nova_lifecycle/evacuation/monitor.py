# SPDX-License-Identifier: Apache-2.0
"""See moves to their end, and undo those that fail or were interrupted."""

from collections import abc
import datetime
import functools

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import scheduler
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import placement
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.evacuation import journal as journals
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import recovery
from nova_lifecycle.evacuation import rules
from nova_lifecycle.evacuation import store
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states

MAX_ERROR_LENGTH = 300

_FENCE_IT = 'Fence it and mark it forced down, and another host is tried.'


def gist(error: object) -> str:
    """Return one line of an error, fit to be stored."""
    line = (str(error).strip() or type(error).__name__).splitlines()[0]
    return line[:MAX_ERROR_LENGTH].encode(
        'ascii', 'replace').decode().rstrip('.')


def follow(
    journal: journals.Journal,
    under_way: abc.Sequence[records.Move],
    launch_error: str | None = None,
) -> set[str]:
    """Take the next step for each move.

    :returns: the destinations of failed moves that are not yet undone.
    """
    if not under_way:
        return set()
    context = journal.context
    for move in under_way:
        if move.migration_id is None:
            with runtime.sparing(move.server_id):
                _find_migration(journal, move)
    progress = migrations.progress(
        context, {move.server_id: move.migration_id for move in under_way})
    state_of = functools.cache(functools.partial(hosts.state_of, context))
    failing = set()
    for move in under_way:
        now = progress[move.server_id]
        with runtime.sparing(move.server_id):
            if now.destination:
                journal.note(move, destination=now.destination)
            _step(journal, move, now,
                  state_of(move.destination) if move.destination
                  else states.HostState.UP, launch_error)
        if (move.status == records.MOVING and move.destination and
                now.status in (states.FAILED, states.REVOKED)):
            failing.add(move.destination)
    return failing


def _find_migration(journal: journals.Journal, move: records.Move) -> None:
    """Find a record that a conductor made and died before it could note."""
    server = evacuate.inspect(journal.context, move.server_id)
    found = server and server.migration
    if found and found.kind == 'evacuation':
        journal.note(move, migration_id=found.id)


def _step(
    journal: journals.Journal,
    move: records.Move,
    now: migrations.Progress,
    destination: states.HostState,
    launch_error: str | None,
) -> None:
    context, job = journal.context, journal.job
    launched = move.phase == records.LAUNCHED
    called_off = job.reason is not None and job.status in records.ACTIVE
    late = clock.now() - (move.launched_at or job.created_at) >= (
        datetime.timedelta(
            seconds=conf.CONF.lifecycle.evacuation_start_timeout))
    if (late and now.status == states.BEGUN and
            destination is states.HostState.UP and
            _is_working(journal, move) is False):
        # As far as this move goes, the host has died.
        destination = states.HostState.FENCED
    outcome = rules.judge_move(
        now, job.host, destination, late or called_off or not launched)
    if outcome is rules.Outcome.ARRIVED:
        _arrive(journal, move, now)
    elif outcome is rules.Outcome.GONE:
        placement.release_all_but(context, move.server_id, None)
        journal.skip(move, rules.DELETED, gone=True, phase=None)
    elif outcome is rules.Outcome.UNDER_WAY:
        journal.note(move, phase=records.LAUNCHED, reason=(
            f'Host {move.destination} has gone silent, and may be running the '
            f'server. {_FENCE_IT}' if destination is states.HostState.SILENT
            else _arrival_note(journal, move)))
    elif outcome is rules.Outcome.REVOKE:
        if move.migration_id and now.status and migrations.swap_status(
            context, move.migration_id, now.status, states.REVOKED,
        ):
            unbegun = now.status == states.ACCEPTED
            _fail(journal, move, launch_error or (
                None if unbegun and (
                    called_off or not launched or not now.task_state) else
                'it did not begin the move in time'
                if destination is states.HostState.UP
                else 'it went down or was restarted'))
    elif now.status is None or (now.status == states.REVOKED and not launched):
        _fail(journal, move, launch_error)
    elif not _still_busy(journal, move, now, destination):
        _fail(journal, move, launch_error or evacuate.last_fault(
            context, move.server_id, move.launched_at) or 'it gave no reason')


def _is_working(journal: journals.Journal, move: records.Move) -> bool | None:
    if not move.destination or not move.migration_id:
        return False
    return hosts.is_working_on(
        journal.context, move.destination, move.migration_id)


def _still_busy(
    journal: journals.Journal,
    move: records.Move,
    now: migrations.Progress,
    destination: states.HostState,
) -> bool:
    """Nova marks a move failed first, and writes to the server after that."""
    if destination is states.HostState.FENCED:
        return False
    answer = (_is_working(journal, move)
              if destination is states.HostState.UP else None)
    if answer is None:
        return now.status == states.FAILED and now.task_state is not None
    return answer


def _arrival_note(
    journal: journals.Journal, move: records.Move,
) -> str | None:
    """Keep the note from the launch, unless a warning has replaced it."""
    if not (move.reason or '').endswith(_FENCE_IT):
        return move.reason
    server = evacuate.inspect(journal.context, move.server_id)
    return rules.arrival_note(
        move.before['vm_state'], move.arrives or '', move.loses,
        bool(server and server.encrypted),
        bool(server and recovery.of(server.instance) == recovery.STOPPED))


def _arrive(
    journal: journals.Journal, move: records.Move, now: migrations.Progress,
) -> None:
    context, source = journal.context, journal.job.host
    if move.migration_id and now.status == states.BEGUN:
        migrations.swap_status(
            context, move.migration_id, now.status, states.DONE)
    if now.host != source:
        # Nova leaves this to the source, which may never return. Until then
        # the server would count twice against quota.
        placement.release_host(context, move.server_id, source)
    journal.note(
        move, status=records.MOVED, phase=None,
        reason=_arrival_note(journal, move),
        destination=(
            move.destination if now.status in (states.DONE, states.COMPLETED)
            else now.host or move.destination))


def undo(journal: journals.Journal, move: records.Move) -> None:
    """Put a server back as it was before an attempt. Safe to repeat."""
    context = journal.context
    journal.hold_lease()
    server = evacuate.inspect(context, move.server_id)
    if (server is None or server.instance.host != journal.job.host or
            rules.is_moving(server)):
        # Deleted, or someone else has moved it or is moving it.
        return
    instance = server.instance
    placement.release_all_but(context, instance.uuid, instance.host)
    cinder.mend_attachments(instance)
    if instance.task_state not in (None, *task_states.rebuild_states):
        # Its owner has asked for something since, and that stands.
        task_state = instance.task_state
    elif states.is_trashed(instance):
        # It may have been deleted since, and nothing would end the old task.
        task_state = None
    else:
        task_state = move.before['task_state']
    # A host that came back while the record was open took the server for
    # leaving: it has dropped the task, and may have removed the guest.
    back = move.migration_id is not None and bool(journal.host_is_back())
    guest_lost = back and (
        instance.vm_state == vm_states.ERROR or journal.host_has_started())
    instance.drop_migration_context()
    # The destination may have taken its ports and volumes.
    keys = {records.TO_RECONNECT: 'True'} if move.migration_id else {}
    servers.swap(context, instance, keys, **{
        **move.before,
        'task_state': None if back else task_state,
        'vm_state': rules.state_to_put_back(
            move.before['vm_state'], instance.vm_state, guest_lost)})


def _fail(
    journal: journals.Journal, move: records.Move, error: str | None,
) -> None:
    undo(journal, move)
    end_attempt(journal, move, error)


def end_attempt(
    journal: journals.Journal, move: records.Move, error: str | None,
) -> None:
    """With no error, the attempt was interrupted and does not count."""
    options, job = conf.CONF.lifecycle, journal.job
    values: dict[str, object] = {}
    failures = len(move.failed_on)
    cause = 'The move was interrupted.'
    if error is not None:
        failures += 1
        cause = (f'The move to {move.destination or "another host"} failed: '
                 f'{gist(error)}.')
        values = {
            'failed_on': [*move.failed_on, move.destination or job.host],
            'last_error': cause,
            'retry_at': clock.after(
                rules.retry_delay(failures, options.evacuation_retry_delay))}
    if not job.goes_on:
        status = records.SKIPPED if error is None else records.FAILED
        reason = f'{cause} {job.reason}'
    elif failures >= options.evacuation_max_attempts:
        status = records.FAILED
        reason = (f'{cause} That was attempt {failures}, the last. See '
                  f'"openstack server event list", mend the cause, and start '
                  f'another job.')
    else:
        status, reason = records.PENDING, f'{cause} It will be tried again.'
    journal.note(
        move, status=status, reason=reason, destination=None, arrives=None,
        phase=None, migration_id=None, **values)


def drop_claim(journal: journals.Journal, move: records.Move) -> None:
    """Give back any room that is held for a server that was not sent."""
    journal.hold_lease()
    server = evacuate.inspect(journal.context, move.server_id)
    if server is None or not rules.is_moving(server):
        placement.release_all_but(
            journal.context, move.server_id,
            server.instance.host if server else None)
    journal.note(move, phase=None)


def drop_unrecorded_claim(
    journal: journals.Journal, server_id: str, selection: scheduler.Selection,
) -> None:
    """After losing the lease, give back a claim unless it has come to use."""
    context = journal.context
    server = evacuate.inspect(context, server_id)
    in_use = {server.instance.host} if server else set()
    for move in store.open_moves(context, [journal.job.id], journal.tables):
        if move.server_id == server_id:
            if move.phase == records.CLAIMING:
                # It may be the new holder's own claim by now.
                return
            in_use.add(move.destination)
    if selection.service_host not in in_use:
        placement.release(context, server_id, selection.compute_node_uuid)

# SPDX-License-Identifier: Apache-2.0
"""Stop and lock a server, and undo exactly that.

The finding says what is to be done before it is done, so that a worker can
finish it if the server is busy, its host is down or this process dies.
"""

from collections import abc
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states
from nova import exception

from nova_lifecycle.adapters.nova import custody
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.orphans import cases
from nova_lifecycle.orphans import records
from nova_lifecycle.orphans import rules

Pending = records.Pending

NO_APPROVAL = dict.fromkeys(('approved_at', 'approved_by', 'trash_at'))

_LOST_RACE = (
    exceptions.ServerChanged, exception.InstanceInvalidState,
    exception.InstanceUpdateConflict)

OwnerCheck: ty.TypeAlias = abc.Callable[[cases.Case], bool]


def check(case: cases.Case) -> None:
    instance = case.instance
    if problem := rules.why_not_quarantine(
        instance, case.host_state(), custody.needs_owner_to_boot(instance),
    ):
        raise exceptions.Conflict(
            f'Server {instance.uuid} cannot be quarantined: {problem}.')


def impose(case: cases.Case) -> None:
    """Quarantine a server whose owner has just been checked."""
    check(case)
    before, instance = case.finding, case.instance
    values: dict[str, ty.Any] = {
        'status': records.Status.QUARANTINED, 'pending': Pending.LOCK,
        'note': None, 'attempts': 0}
    if before.status != records.Status.QUARANTINED:
        values.update(
            quarantined_at=clock.now(), quarantined_by=case.context.user_id,
            # It may still be off from a quarantine that was just lifted.
            was_running=before.was_running or (
                rules.is_running(instance) and
                instance.task_state != task_states.POWERING_OFF))
    case.save(**values)
    if case.dry_run:
        return
    try:
        _lock(case)
    except exceptions.ServerChanged:
        # What was recorded of its power state may be wrong by now.
        case.save(**{name: getattr(before, name) for name in values})
        raise
    catch_up(case, still_missing=lambda case: True)


def lift(case: cases.Case, **values: ty.Any) -> None:
    """Give the finding new values, and have its quarantine undone."""
    if case.finding.status in rules.CONFINED:
        values['pending'] = Pending.LIFT
    case.save(**{'note': None, 'attempts': 0, **values})


def catch_up(
    case: cases.Case, still_missing: OwnerCheck = lambda case: False,
) -> None:
    """Do as much of what is pending as can be done without waiting.

    :param still_missing: asked before a lock or a stop, which may come days
        after it was ordered. By default, neither is done.
    """
    if case.dry_run:
        return
    try:
        if case.finding.pending == Pending.LOCK and still_missing(case):
            _lock(case)
        if case.finding.pending == Pending.STOP:
            _stop(case, still_missing)
        if case.finding.pending == Pending.LIFT:
            _undo(case)
    except _LOST_RACE:
        # It is still pending. The object may hold a change that was refused.
        case.load()


def _lock(case: cases.Case) -> None:
    # An administrator's lock serves as it is. An owner's does not: any member
    # of the project may lift it.
    owner_lock = custody.owner_lock(case.instance)
    if owner_lock is not None or not case.instance.locked:
        case.save(owner_lock=owner_lock)
        case.record(custody.QUARANTINE_ACTION)
        custody.lock(case.context, case.instance)
    else:
        custody.drop_stale_reason(case.context, case.instance)
        case.record(custody.QUARANTINE_ACTION)
    case.save(pending=Pending.STOP)
    case.announce('quarantined')


def _stop(case: cases.Case, still_missing: OwnerCheck) -> None:
    instance = case.instance
    if (not (rules.is_running(instance) or instance.task_state) or
            not instance.locked or
            custody.started_since_quarantine(case.context, instance)):
        case.save(pending=None, note=None, attempts=0)
    elif problem := rules.why_wait(instance, case.host_state()):
        case.note(f'Waiting for it to stop: {problem}.')
    elif still_missing(case):
        case.save(note=None)
        custody.stop(case.context, instance)


def _undo(case: cases.Case) -> None:
    instance = case.instance
    if instance.task_state == task_states.SOFT_DELETING:
        # The host compares the lock too when it finishes the delete.
        return
    if custody.has_our_lock(case.context, instance):
        case.save()
        custody.unlock(case.context, instance, case.finding.owner_lock)
    else:
        custody.drop_stale_reason(case.context, instance)
    note = None
    if case.finding.was_running and (
        instance.vm_state == vm_states.STOPPED or
        instance.task_state == task_states.POWERING_OFF
    ):
        if problem := rules.why_wait(instance, case.host_state()):
            case.note(f'Waiting to start it again: {problem}.')
            return
        case.save()
        custody.start(case.context, instance)
    if instance.locked:
        note = "It is still locked, by someone else's lock."
    case.save(pending=None, was_running=False, owner_lock=None, note=note)

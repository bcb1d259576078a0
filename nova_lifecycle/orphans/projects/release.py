# SPDX-License-Identifier: Apache-2.0
"""Withdraw a project's approval, and put its servers back as they were."""

import contextlib
import dataclasses
import typing as ty

from nova.compute import vm_states
from nova import exception

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import custody
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.orphans import actions
from nova_lifecycle.orphans import cases as server_cases
from nova_lifecycle.orphans.projects import cases
from nova_lifecycle.orphans.projects import records
from nova_lifecycle.orphans import reconcile
from nova_lifecycle.orphans import records as findings
from nova_lifecycle.orphans import rules as server_rules
from nova_lifecycle import states
from nova_lifecycle.stop import service as stop
from nova_lifecycle.trash import service as trash

Step = findings.Status

NO_APPROVAL: dict[str, ty.Any] = dict.fromkeys(
    ('approved_at', 'approved_by', 'purge_at', 'trash_retention'))

_PASSING = (exceptions.Overtaken, exceptions.Unavailable, exceptions.Busy,
            exception.InstanceInvalidState, exception.InstanceUpdateConflict)


def begin(case: cases.Case) -> None:
    """From here on nothing more is deleted."""
    deleted = len(case.with_fate(records.Fate.DELETED))
    case.replace_entries(
        (records.Entry(*key, entry.name, undo=entry.undo)
         for key, entry in case.entries.items()
         if entry.fate != records.Fate.DELETED),
        status=records.Status.FOUND, pending=records.Pending.RELEASE,
        released_at=clock.now(), released_by=case.context.user_id, note=None,
        attempts=0, **NO_APPROVAL)
    case.announce('released', deleted=deleted)


def project_is_back(case: cases.Case) -> None:
    if case.project.status in records.UNDER_WAY:
        begin(case)
    if case.project.pending == records.Pending.RELEASE:
        go_on(case)
    if case.project.pending != records.Pending.RELEASE:
        case.end('It exists again.')


def go_on(case: cases.Case) -> None:
    """Do as much as can be done without waiting."""
    waiting = None
    for key, entry in list(case.entries.items()):
        if entry.undo is None:
            continue
        case.keep_alive()
        refusal = None
        try:
            if entry.undo['was'] != Step.TRASHED:
                _put_back(case, key, entry.undo)
        except cases.Busy:
            raise
        except _PASSING as error:
            waiting = str(error)
            continue
        except (exceptions.LifecycleError, exception.OverQuota) as error:
            refusal = str(error)
            case.announce('not_restored', id=entry.id, message=refusal)
        case.save([dataclasses.replace(entry, undo=None, reason=refusal)])
    refused = [entry for entry in case.entries.values() if entry.reason]
    if waiting:
        case.save(note=f'Waiting to put a server back. {waiting}')
    else:
        case.save(pending=None, attempts=0, note=(
            f'{len(refused)} of its servers could not be put back. '
            f'{refused[0].reason}' if refused else None))


def _put_back(
    case: cases.Case, key: records.Key, undo: dict[str, ty.Any],
) -> None:
    # First, so that no worker moves it to the trash after we have looked.
    _follow_finding(case, key[1], undo)
    context, instance = cells.find_server(case.context, key[1])
    if instance.project_id != case.id:
        return
    if states.is_trashed_or_entering(instance):
        if trash.entry_of(instance).deadline.held:
            raise exceptions.Held(
                f'Server {instance.uuid} is held in the trash. Use "openstack '
                f'server trash restore".')
        undo = {**undo, 'restored': True}
        case.change(key, undo=undo)
        trash.restore_server(context, instance, stopped=True)
        context, instance = cells.find_server(case.context, key[1])
    if not undo.get('restored'):
        return
    if instance.task_state or states.is_trashed(instance):
        raise exceptions.Busy(f'Server {instance.uuid} is being restored.')
    _follow_finding(case, key[1], undo)
    context, instance = cells.find_server(case.context, key[1])
    if undo['was'] == Step.FOUND and undo.get('was_running'):
        if stop.is_offloaded(instance):
            # Its new host needs a token, to read the disk from Glance.
            stop.start_offloaded(contexts.with_service_token(
                context, context.user_id), instance)
        elif instance.vm_state == vm_states.STOPPED:
            custody.start(context, instance)


def _follow_finding(
    case: cases.Case, server_id: str, undo: dict[str, ty.Any],
) -> None:
    with (contextlib.suppress(server_cases.NoFinding),
          server_cases.held(case.context, server_id, wait=False) as server):
        reconcile.follow_server(server)
        status = server.finding.status
        if undo['was'] == Step.FOUND and status in server_rules.CONFINED:
            actions.let_go(server)
        elif status == Step.APPROVED:
            reconcile.withdraw_approval(server, 'its project was released')

# SPDX-License-Identifier: Apache-2.0
"""Tell owners, in each server's action log, what follows a host's death.

A notice is written once for each outage, however often it is asked for. Its
failure holds up no recovery.
"""

from collections import abc

from nova.compute import vm_states

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation import queries
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import rules
from nova_lifecycle.runtime import workers as runtime

_HOST_FAILED = action_log.Notice(
    action_log.HOST_FAILED, 'Its host has failed, so it is not running.')
_HELD = action_log.Notice(
    action_log.RECOVERY_WAITING,
    'Many hosts are down, so it waits for them or for an administrator.')
_HOST_RETURNED = action_log.Notice(
    action_log.HOST_RETURNED,
    'Its host has started again. Start it if it is not running.')


def _outage(host: str, start_mark: str | None) -> str:
    return f'{host} {start_mark}'


def _tell_all(
    context: types.Context, host: str, start_mark: str | None,
    *notices: action_log.Notice,
) -> None:
    owners = queries.owners_of_live(context, host)
    for notice in notices:
        action_log.tell(context, _outage(host, start_mark), owners, notice)


def host_failed(context: types.Context, job: records.Job) -> None:
    with runtime.sparing(job.host):
        _tell_all(context, job.host, job.host_start_mark, _HOST_FAILED)


def held(context: types.Context, host: str) -> None:
    """Say that the brake keeps a host's job from starting."""
    with runtime.sparing(host):
        cell, _host = hosts.find(context, host)
        _tell_all(
            cell, host, hosts.last_start(cell, host), _HOST_FAILED, _HELD)


@rpc.near_database('tell_of_host_return')
def host_returned(context: types.Context, host: str) -> None:
    """Call it before the start is recorded, which ends the outage."""
    _tell_all(
        context, host, hosts.last_start(context, host), _HOST_FAILED,
        _HOST_RETURNED)


def _notice(move: records.Move) -> action_log.Notice | None:
    if move.status == records.WAITING:
        return action_log.Notice(
            action_log.RECOVERY_WAITING, rules.for_owner(move.reason))
    if move.left_behind:
        return action_log.Notice(
            action_log.NOT_RECOVERED, rules.for_owner(move.reason))
    if move.status == records.MOVED:
        state = ('running' if move.arrives == vm_states.ACTIVE and
                 move.reason != rules.MOVED_BY_OTHERS else 'back')
        return action_log.Notice(
            action_log.RECOVERED,
            f'It is {state} on another host. {move.reason or ""}'.strip())
    return None


def about(
    context: types.Context, job: records.Job,
    moves: abc.Iterable[records.Move],
) -> None:
    for move in moves:
        if not move.trashed and (notice := _notice(move)):
            with runtime.sparing(move.server_id):
                action_log.tell(
                    context, _outage(job.host, job.host_start_mark),
                    {move.server_id: move.project_id}, notice)

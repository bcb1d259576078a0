# SPDX-License-Identifier: Apache-2.0
"""The one check that every RPC which names a server passes."""

from collections import abc
import contextlib
import threading
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import resizes
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.late_requests import rules
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states
from nova_lifecycle.stop import service as stop

LOG = logging.getLogger(__name__)

Needs = rules.Needs


class Guard:
    """Serves one service. If the database is away, nothing is run.

    :param host: None for a conductor.
    """

    def __init__(self, host: str | None) -> None:
        self._host = host
        self._running: set[tuple[str, str, str]] = set()
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def __call__(
        self, method: str, context: types.Context, args: dict[str, ty.Any],
    ) -> abc.Iterator[None]:
        sent = args['instance']
        if self._host:
            needed = rules.needs(
                rules.EVACUATE if args.get('recreate') else method)
        else:
            needed = rules.CONDUCTOR.get(method, Needs.NOTHING)
            context = cells.reach_server(context, sent.uuid)
        # While the first copy of a cast runs, the row still waits for it.
        key = method, sent.uuid, context.request_id
        with self._lock:
            repeated = key in self._running
            self._running.add(key)
        try:
            if repeated and needed & (Needs.TASK | Needs.MIGRATION):
                reason: str | None = 'it is being run already'
            else:
                reason = self._why_drop(context.elevated(), needed, args)
            if reason:
                LOG.warning('Dropped %s for a server, as %s', method, reason,
                            instance=sent)
                if self._host and method == 'unshelve_instance':
                    stop.release_if_offloaded(context, sent.uuid)
                rpc.refuse(sent, method, method in rules.READS)
            yield
        finally:
            if not repeated:
                self._running.discard(key)

    def _why_drop(
        self, context: types.Context, needed: Needs, args: dict[str, ty.Any],
    ) -> str | None:
        sent, migration = args['instance'], args.get('migration')
        if Needs.MIGRATION in needed and migration and (
            migrations.status_of(context, migration.id)
            not in (migration.status, None)
        ):
            return 'its migration has moved on'
        if not needed & ~Needs.MIGRATION:
            return None
        return rules.why_drop(
            needed, self._host, sent.task_state,
            self._read(context, needed, sent))

    def _read(
        self, context: types.Context, needed: Needs, sent: types.Instance,
    ) -> rules.Now | None:
        row = servers.load(context, sent.uuid, ())
        if row is None:
            return None
        action, later = None, frozenset[str]()
        if needed & (Needs.TASK | Needs.DELETE) and (
                row.updated_at, row.task_state) != (
                sent.updated_at, sent.task_state):
            action, later = action_log.since_request(context, sent.uuid)
        return rules.Now(
            row.host, row.task_state, bool(row.launched_at),
            trashed=states.is_trashed(row),
            leaving=(row.host == self._host and
                     row.task_state in task_states.rebuild_states and
                     migrations.is_being_evacuated(
                         context, row.uuid, row.host)),
            later_actions=later, action=action)


def guard_for(service: types.Service) -> Guard | None:
    if service.binary == runtime.COMPUTE:
        return Guard(service.host)
    return Guard(None) if service.binary == runtime.CONDUCTOR else None


def check_revert(context: types.Context, instance: types.Instance) -> None:
    """Keep the task by which a revert that was cut short is finished."""
    found = resizes.half_reverted(context, instance)
    if found and hosts.state_of(
            context, found.source_compute) is not states.HostState.FENCED:
        raise exceptions.Busy(
            f'The resize of server {instance.uuid} is being reverted, and its '
            f'disk may be only on its old host. That is finished for you once '
            f'that host is up. If it is dead, have it marked forced down.')


def check_trash(context: types.Context, instance: types.Instance) -> None:
    """Refuse while the host that a server names may not have its guest."""
    check_revert(context, instance)
    if instance.vm_state == vm_states.ERROR or (
            instance.task_state in task_states.rebuild_states):
        return
    # An older host clears the task first, and names itself after that.
    for move in migrations.unfinished(context, instance.uuid):
        if (move.kind == 'evacuation' and move.status == states.BEGUN and
                move.destination and move.destination != instance.host and
                hosts.state_of(context, move.destination)
                is not states.HostState.FENCED):
            raise exceptions.Busy(
                f'Server {instance.uuid} is being evacuated, and may be '
                f'running on its new host. Try again in a moment. If this '
                f'lasts, have an administrator restart or fence that host.')

# SPDX-License-Identifier: Apache-2.0
"""A host's part: power the trash off, boot what is restored, purge."""

from collections import abc
import contextlib
import functools
import threading

from nova.compute import task_states
from nova import exception
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle import states
from nova_lifecycle.trash import delete
from nova_lifecycle.trash import purge
from nova_lifecycle.trash import recovery
from nova_lifecycle.trash import restore
from nova_lifecycle.trash import rules

LOG = logging.getLogger(__name__)

#: One of the compute manager's own methods, bound to the manager.
NovaStep = abc.Callable[[types.Context, types.Instance], object]

#: Trashed guests that a pass looks at on the hypervisor, in turn.
GUESTS_PER_PASS = 50


@contextlib.contextmanager
def _still_to_do(
    manager: types.ComputeManager,
    context: types.Context,
    uuid: str,
    task_state: str,
) -> abc.Iterator[types.Instance | None]:
    """Yield the server, unless a late or repeated cast asked for this."""
    with locks.host_lock(uuid):
        instance = servers.load(context, uuid)
        wanted = instance is not None and (
            (instance.host, instance.task_state) == (manager.host, task_state))
        yield instance if wanted else None


def soft_delete_on_host(
    manager: types.ComputeManager,
    context: types.Context,
    uuid: str,
    nova_soft_delete: NovaStep,
) -> None:
    with _still_to_do(
        manager, context, uuid, task_states.SOFT_DELETING,
    ) as instance:
        if instance is None:
            return
        try:
            nova_soft_delete(context, instance)
        except exception.UnexpectedTaskStateError:
            LOG.debug('The soft delete was overtaken', instance=instance)
        except Exception:
            # The delete stands. Each pass tries to power the guest off.
            LOG.exception('Could not power off for the trash',
                          instance=instance)
            instance = servers.load(context, uuid)
            if instance and instance.task_state == task_states.SOFT_DELETING:
                delete.finish_in_database(context, instance)


def restore_on_host(
    manager: types.ComputeManager,
    context: types.Context,
    uuid: str,
    nova_restore: NovaStep,
) -> None:
    with _still_to_do(
        manager, context, uuid, task_states.RESTORING,
    ) as instance:
        if instance is None:
            return
        try:
            nova_restore(context, instance)
        except Exception:
            current = servers.load(context, uuid)
            if current and current.task_state == task_states.RESTORING:
                restore.give_up(context, current)
            raise
        restore.finish(context, instance)


def power_off_if_running(
    manager: types.ComputeManager, context: types.Context, uuid: str,
) -> None:
    # A restore boots the guest under this lock, so it comes before or after.
    with locks.host_lock(uuid):
        instance = servers.load(context, uuid)
        if (instance is None or not states.is_trashed(instance) or
                instance.task_state or instance.host != manager.host):
            return
        power = guests.power_of(manager, instance)
        if states.may_be_running(power):
            LOG.warning('Powering off a guest that is in the trash',
                        instance=instance)
            guests.power_off(manager, context, instance)
            power = guests.power_of(manager, instance)
        with contextlib.suppress(exceptions.ServerChanged):
            servers.swap(context, instance, power_state=power)


class HostPass:
    """Keeps one host's trash: powers it off, and purges what is due."""

    def __init__(
        self, manager: types.ComputeManager, stopping: threading.Event,
    ) -> None:
        self._manager = manager
        self._stopping = stopping
        self._last_guest_id = 0

    def after_restart(self, context: types.Context) -> None:
        self._settle(context, self._survey(context, guests=None))
        self._last_guest_id = 0

    def run(self, context: types.Context) -> None:
        survey = self._survey(context, GUESTS_PER_PASS)
        self._settle(context, survey)
        for seen in self._wanting(survey, rules.Step.FINISH_PURGE):
            with recovery._apart(seen.uuid):
                purge.finish(context, seen.uuid, self._manager)
        due = self._wanting(survey, rules.Step.PURGE)
        for start in range(0, len(due), purge.BATCH_SIZE):
            if not self._stopping.is_set():
                self._purge(context, due[start:start + purge.BATCH_SIZE])

    def _purge(self, context: types.Context, batch: list[rows.Seen]) -> None:
        try:
            purge.purge_due(context, batch, self._manager)
        except Exception:
            LOG.exception('A batch could not be purged; trying one by one')
            for seen in batch:
                with recovery._apart(seen.uuid):
                    purge.purge_due(context, [seen], self._manager)

    def _survey(self, context: types.Context, guests: int | None) -> recovery.Survey:
        ask: abc.Callable[..., recovery.Survey] = functools.partial(
            recovery.survey_host, context)
        if not rpc.has_database():
            ask = functools.partial(
                rpc.conductor().call, context, 'survey_trash')
        survey = ask(
            host=self._manager.host, after_id=self._last_guest_id,
            reclaim_interval=conf.CONF.reclaim_instance_interval,
            guests=guests)
        turn = survey['guests']
        self._last_guest_id = turn[-1][0] if len(turn) == guests else 0
        return survey

    @staticmethod
    def _wanting(survey: recovery.Survey, step: rules.Step) -> list[rows.Seen]:
        return list(map(servers.seen_from_wire, survey['steps'][step.value]))

    def _settle(self, context: types.Context, survey: recovery.Survey) -> None:
        for seen in self._wanting(survey, rules.Step.SETTLE):
            with recovery._apart(seen.uuid):
                nova_delete.repeat_cast(self._manager, context, seen)
        running = set(survey['running'])
        for row_id, uuid in survey['guests']:
            with recovery._apart(uuid):
                if states.may_be_running(guests.power_of(
                    self._manager, guests.handle(row_id, uuid),
                )):
                    running.add(uuid)
        for uuid in sorted(running):
            with recovery._apart(uuid):
                power_off_if_running(self._manager, context, uuid)

# SPDX-License-Identifier: Apache-2.0
"""Find the next step for each trashed server, and take those no host will."""

from collections import abc
import dataclasses
import datetime
import functools
import typing as ty

from nova.compute import task_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states
from nova_lifecycle.trash import control
from nova_lifecycle.trash import delete
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import notifications
from nova_lifecycle.trash import purge
from nova_lifecycle.trash import queries
from nova_lifecycle.trash import reconcile
from nova_lifecycle.trash import release
from nova_lifecycle.trash import restore
from nova_lifecycle.trash import retention
from nova_lifecycle.trash import rules

LOG = logging.getLogger(__name__)

_HOST_STEPS = (
    rules.Step.FINISH_TASK, rules.Step.PURGE, rules.Step.FINISH_PURGE)


class Survey(ty.TypedDict):
    """What a host has to do. It crosses RPC, so it has only plain types."""

    #: For each step, the servers as ``rows.Seen`` in wire form.
    steps: dict[str, list[dict[str, ty.Any]]]
    #: Guests that the database says are running.
    running: list[str]
    #: The row ids and UUIDs of the next guests to be looked at.
    guests: list[tuple[int, str]]


@rpc.near_database('survey_trash')
def survey_host(
    context: types.Context,
    host: str,
    reclaim_interval: int,
    after_id: int,
    guests: int | None,
) -> Survey:
    """Work out a host's pass beside the database, so that little is sent."""
    now = clock.now()
    survey = Survey(
        steps={step.value: [] for step in _HOST_STEPS}, running=[],
        guests=queries.guests_on(context, host, after_id, guests))
    for row, step in _steps(context, now, reclaim_interval, 0, host):
        if step in _HOST_STEPS:
            survey['steps'][step.value].append(servers.seen_to_wire(row.seen))
        if states.may_be_running(row.power_state):
            survey['running'].append(row.seen.uuid)
    return survey


def _steps(
    context: types.Context,
    now: datetime.datetime,
    reclaim_interval: int,
    warning_period: int,
    host: str | None,
) -> abc.Iterator[tuple[queries.Row, rules.Step | None]]:
    horizon = now + datetime.timedelta(seconds=warning_period)
    for row in queries.needing_attention(context, horizon, host):
        step = rules.next_step(row, now, reclaim_interval, warning_period)
        if step is rules.Step.UNLOCK:
            # A purge compares only ``locked``, so with the owner's lock gone
            # an administrator's still wins up to the last moment.
            step = (rules.Step.PURGE if rows.drop_owner_lock(context, row.seen)
                    else None)
            row = dataclasses.replace(
                row, seen=dataclasses.replace(row.seen, locked=False))
        yield row, step


def sweep_cell(context: types.Context) -> None:
    """Do what no host will: warn, and stand in for hosts that are gone."""
    runtime.for_each(queries.outside_with_deadline(context),
                     functools.partial(reconcile.mend_row, context))
    state_of = functools.cache(functools.partial(hosts.state_of, context))

    def take(work: tuple[queries.Row, rules.Step | None]) -> None:
        row, step = work
        seen = row.seen
        if step is rules.Step.WARN:
            _warn(context, servers.load_unchanged(context, seen))
        elif step is rules.Step.RENEW:
            _renew(context, servers.load_unchanged(context, seen))
        elif step is rules.Step.UNRESERVE:
            _end_reservation(context, row)
        elif step:
            _stand_in(context, row, step, state_of(seen.host) if seen.host
                      else states.HostState.FENCED)

    runtime.for_each(_steps(
        context, clock.now(), conf.CONF.reclaim_instance_interval,
        conf.CONF.lifecycle.trash_warning_period, None), take)


def _end_reservation(context: types.Context, row: queries.Row) -> None:
    if row.seen.task_state == entry.RESERVED and (
            row.release == entry.RETURNING):
        instance = servers.load_unchanged(context, row.seen)
        restore.take_back_and_leave(
            contexts.acting_for(context, control.read(instance).asked_by),
            instance,
            patient=not rules.is_stale(row, clock.now(), rules.OUTAGE))
    else:
        servers.swap_many(
            context, [row.seen], {'task_state': None}, {entry.ASKED_BY: None})


def _stand_in(
    context: types.Context, row: queries.Row, step: rules.Step,
    host_state: states.HostState,
) -> None:
    seen = row.seen
    if host_state is states.HostState.UP:
        if step is rules.Step.FINISH_TASK and row.release == entry.WANTED:
            release.advance(
                context, servers.load_unchanged(context, seen), host_state)
    elif step is rules.Step.FINISH_TASK:
        finish_without_host(context, servers.load_unchanged(context, seen))
    elif step is rules.Step.FINISH_PURGE:
        if rules.is_stale(row, clock.now()):
            purge.finish(context, seen.uuid)
    elif host_state is states.HostState.FENCED or seen.terminated_at:
        # A silent host may still be running the guest, on those addresses and
        # volumes. Only a purge that has begun goes on without it.
        purge.purge_due(context, [seen])


def _warn(context: types.Context, instance: types.Instance) -> None:
    record = control.read(instance)
    deadline = clock.optional_text(record.deadline.purge_at)
    if instance.system_metadata.get(entry.WARNED_OF) != deadline:
        servers.swap(context, instance, {entry.WARNED_OF: deadline})
        notifications.send(context, 'purge_pending', instance, record)


def _renew(context: types.Context, instance: types.Instance) -> None:
    """Give notice to an owner whose lock used to keep a server for ever."""
    seconds = (retention.for_project(context, instance.project_id).seconds or
               min(conf.CONF.reclaim_instance_interval, entry.MAX_RETENTION))
    record = control.with_grace(
        control.read(instance).kept_until(clock.after(seconds)))
    servers.swap(
        context, instance, {**record.keys, entry.IGNORES_LOCK: 'True'},
        deleted_at=record.deleted_at_column)
    LOG.warning("Its owner's lock no longer keeps it in the trash: it will be "
                "purged at %s", record.deadline.purge_at, instance=instance)
    notifications.send(context, 'purge_pending', instance, record)


def finish_without_host(
    context: types.Context, instance: types.Instance,
) -> None:
    """Finish in the database what a host that is down was asked to do."""
    if release.is_under_way(instance):
        release.advance(context, instance, hosts.state_for(context, instance))
    elif instance.task_state == task_states.SOFT_DELETING:
        delete.finish_in_database(context, instance)
    elif instance.task_state == task_states.RESTORING:
        restore.leave_off(context, instance)

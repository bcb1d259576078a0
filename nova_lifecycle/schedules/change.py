# SPDX-License-Identifier: Apache-2.0
"""Show, set, remove and skip a schedule."""

from collections import abc
import dataclasses
import functools
import itertools
import typing as ty

from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.policies import servers as policies
from nova_lifecycle.runtime import notifications
from nova_lifecycle.schedules import rules
from nova_lifecycle.schedules import store

TIMES_SHOWN = 4
MAX_SKIP_DAYS = 366

Json: ty.TypeAlias = dict[str, ty.Any]


def view(context: types.Context, instance: types.Instance) -> Json | None:
    schedule = store.get(context, instance.uuid)
    return dataclasses.asdict(schedule.times) if schedule else None


def status(context: types.Context, instance: types.Instance) -> Json | None:
    schedule = store.get(context, instance.uuid)
    if schedule is None:
        return None
    coming = schedule.times.after(max(schedule.done_until, clock.now()))
    return {
        'next': [{'action': time.action, 'at': clock.to_text(time.at)}
                 for time in itertools.islice(coming, TIMES_SHOWN)],
        'pending': schedule.pending,
        'message': schedule.message,
        'user_id': schedule.user_id}


def _check(context: types.Context, instance: types.Instance) -> None:
    context.can(policies.SCHEDULE, servers.policy_target(instance))
    locks.check_lock(context, instance)


def prepare(
    context: types.Context, instance: types.Instance, typed: Json | None,
) -> abc.Callable[[], None]:
    _check(context, instance)
    if typed is None:
        return functools.partial(_unset, context, instance)
    now = clock.now()
    times = rules.parse({**(view(context, instance) or {}), **typed}, now)
    for action in rules.ACTIONS:
        if getattr(times, action):
            servers.check_policy(context, instance, action)

    def write() -> None:
        store.put(context, store.Schedule(
            instance.uuid, times.stop, times.start, times.timezone,
            context.user_id, context.project_id, list(context.roles), now))
        notifications.about_server(
            context, 'schedule.set', instance, **dataclasses.asdict(times))

    return write


def _unset(context: types.Context, instance: types.Instance) -> None:
    if store.remove(context, instance.uuid):
        notifications.about_server(context, 'schedule.unset', instance)


def skip(
    context: types.Context, instance: types.Instance, options: Json,
) -> None:
    """Leave out the next time, or all up to a moment."""
    _check(context, instance)
    schedule = store.get(context, instance.uuid)
    if schedule is None:
        raise exceptions.Conflict(f'Server {instance.uuid} has no schedule.')
    since = max(schedule.done_until, clock.now())
    if 'until' in options:
        until = inputs.moment('until', options['until'])
        if until <= clock.now():
            raise exceptions.BadRequest('until must be in the future.')
    else:
        until = dataclasses.replace(schedule, done_until=since).next_at()
    if until > clock.after(MAX_SKIP_DAYS * 86400):
        raise exceptions.BadRequest(
            f'A schedule can be skipped for {MAX_SKIP_DAYS} days at most. '
            f'Remove it instead.')
    if not store.skip(context, schedule, until):
        raise exceptions.Overtaken(
            f'The schedule of server {instance.uuid} has just changed, or '
            f'come due. Look at its next times, and try again.')
    notifications.about_server(
        context, 'schedule.skipped', instance, until=clock.to_text(until))

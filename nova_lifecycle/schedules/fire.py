# SPDX-License-Identifier: Apache-2.0
"""Take up the times that have come, once each, and see them to their end.

A try's request id is stored before it is made, so the server's action log
tells whoever comes next whether it was.
"""

import contextlib
import dataclasses
import functools
import random
import typing as ty

from nova.compute import vm_states
from nova import exception
from oslo_log import log as logging

from nova_lifecycle.adapters import keystone
from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters import types
from nova_lifecycle.api import microversion
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import hooks
from nova_lifecycle.runtime import leases
from nova_lifecycle.runtime import notifications
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.schedules import rules
from nova_lifecycle.schedules import store
from nova_lifecycle import states
from nova_lifecycle.stop import service as stop

LOG = logging.getLogger(__name__)

BATCH = 1000
CLAIM_SECONDS = 120

#: After one of these by someone else, a time is no longer tried.
_POWER_ACTIONS = (
    'stop', 'start', 'shelve', 'unshelve', 'suspend', 'resume', 'reboot',
    'delete')


class _Over(Exception):
    """This time is dropped. The message, if any, says why."""


class _Later(Exception):
    """This time is tried again. The message, if any, says why."""


class _Rights:
    """What those who set schedules may do now. Asks once in a pass."""

    def __init__(self) -> None:
        self._keystone = keystone.Client()
        self._roles = functools.cache(self._ask)
        self._outage: keystone.KeystoneError | None = None

    def _ask(self, user_id: str, project_id: str) -> set[str] | None:
        """Return None if Keystone cannot know a user's roles."""
        user = self._keystone.show(keystone.Kind.USER, user_id)
        if not (user and user.enabled):
            return set()
        project = self._keystone.show(keystone.Kind.PROJECT, project_id)
        if not (project and project.enabled):
            return set()
        # A mapping grants roles only as its user logs in.
        return None if user.federated else self._keystone.roles_of(
            user_id, project_id)

    def of(self, schedule: store.Schedule) -> types.Context:
        roles = None
        if self._outage:
            raise self._outage
        try:
            if conf.has_credentials():
                roles = self._roles(schedule.user_id, schedule.project_id)
        except keystone.KeystoneError as error:
            # One time-out is enough for a pass.
            self._outage = error
            raise
        if roles is not None and not roles:
            raise exception.Forbidden()
        return contexts.with_rights_of(
            schedule.user_id, schedule.project_id,
            schedule.roles if roles is None
            else sorted(roles.intersection(schedule.roles)))


class Clock(runtime.Worker):
    """Every conductor runs it, and they share the schedules that are due."""

    interval_option = 'schedule_poll_interval'

    def run(self, context: types.Context) -> None:
        due = store.due(context, clock.now(), BATCH)
        # So that conductors do not contend for the same rows.
        random.shuffle(due)
        runtime.for_each(due, functools.partial(_take_up, context, _Rights()))


def _take_up(context: types.Context, rights: _Rights, server_id: str) -> None:
    lease = leases.claim(context, store.CLAIMS, server_id, CLAIM_SECONDS)
    schedule = lease and store.get(context, server_id)
    if lease and schedule:
        try:
            cell, instance = cells.find_server(context, server_id)
        except exceptions.NotFound:
            store.remove(context, server_id)
            return
        # Its owner has changed it meanwhile.
        with contextlib.suppress(leases.Lost):
            _Turn(contexts.acting_for(cell, schedule.user_id), instance,
                  schedule, lease, rights).run()


@dataclasses.dataclass
class _Turn:
    context: types.Context
    instance: types.Instance
    schedule: store.Schedule
    lease: leases.Lease
    rights: _Rights

    def _save(self, **values: ty.Any) -> None:
        self.lease.renew(self.context, **values)
        vars(self.schedule).update(values)

    def run(self) -> None:
        schedule, now = self.schedule, clock.now()
        if time := schedule.times.latest(schedule.done_until, now):
            self._save(done_until=time.at, pending=time.action, message=None,
                       request_id=None, last_action=None)
        pending, due_at = schedule.pending, schedule.next_at()
        try:
            self._go_on()
        except _Over as over:
            pending, message = None, str(over) or None
        except _Later as later:
            message = str(later) or schedule.message
            due_at = min(due_at, clock.after(
                rules.retry_delay(now - schedule.done_until)))
        if message and message != schedule.message:
            self._announce('waiting' if pending else 'held_off',
                           message=message)
        self.lease.release(
            self.context, due_at=due_at, pending=pending, message=message)

    def _announce(self, event: str, **detail: str) -> None:
        notifications.about_server(
            self.context, f'schedule.{event}', self.instance,
            action=self.schedule.pending,
            due_at=clock.to_text(self.schedule.done_until), **detail)

    def _go_on(self) -> ty.NoReturn:
        schedule, instance = self.schedule, self.instance
        if not schedule.pending:
            raise _Over(schedule.message or '')
        actions = action_log.newest_first(self.context, instance.uuid)
        failure = self._how_it_went(actions)
        if states.is_trashed_or_entering(instance):
            raise _Over(f'No {schedule.pending}: it was in the trash.')
        if instance.locked:
            raise _Over(f'No {schedule.pending}: it was locked.')
        if instance.task_state:
            raise _Later(f'Waiting for its task, {instance.task_state}.')
        self._check_state()
        if instance.host and not hosts.can_reach(self.context, instance):
            raise _Later('Waiting for its host, which is down.')
        first = schedule.request_id is None
        try:
            self._try(actions[0].id if actions else 0)
        except (_Over, leases.Lost):
            raise
        except Exception as error:
            LOG.warning('A scheduled %s has to wait: %r', schedule.pending,
                        error, instance=instance)
            failure = (
                'Keystone is not answering.'
                if isinstance(error, keystone.KeystoneError)
                else action_log.describe(error))
        else:
            if first:
                self._announce('fired')
        raise _Later(f'Trying again. {failure}' if failure else '')

    def _how_it_went(self, actions: list[ty.Any]) -> str | None:
        """Return why the last try failed, if one was made."""
        schedule = self.schedule
        if schedule.last_action is None:
            return None
        since = [each for each in actions if each.id > schedule.last_action]
        own = [each for each in since
               if each.request_id == schedule.request_id]
        if any(each.action in _POWER_ACTIONS for each in since
               if each not in own):
            raise _Over()
        if own and self.instance.task_state:
            raise _Later()
        if own and not own[0].message:
            raise _Over()
        return own[0].message if own else None

    def _check_state(self) -> None:
        instance, action = self.instance, self.schedule.pending
        is_off = instance.vm_state == vm_states.STOPPED or stop.is_offloaded(
            instance)
        if not (is_off or instance.vm_state == vm_states.ACTIVE):
            raise _Over(f'No {action}: it was '
                        f'{servers.status_of(instance.vm_state)}.')
        if is_off == (action == rules.STOP):
            raise _Over()

    def _try(self, last_action: int) -> None:
        schedule, instance = self.schedule, self.instance
        action = str(schedule.pending)
        try:
            user = self.rights.of(schedule)
            servers.check_policy(user, instance, action)
            if stop.is_offloaded(instance):
                shelve.can(user, instance, 'unshelve', fatal=True)
        except exception.Forbidden:
            raise _Over(f'No {action}: user {schedule.user_id}, who set the '
                        f'schedule, may not. Set it again.') from None
        # The user's token is long gone. Ours stands in for other services.
        context = contexts.with_service_token(
            self.context, schedule.user_id).elevated()
        self._save(request_id=context.request_id, last_action=last_action)
        if action == rules.START:
            # Nova counts quota for the context's project.
            context.project_id = instance.project_id
        auto = action == rules.STOP and all(
            shelve.can(user, instance, rule, fatal=False)
            for rule in ('shelve', 'unshelve'))
        if not hooks.handle(action, hooks.Request(
                context, instance, None,
                microversion.MIN_VERSION if auto else None)):
            getattr(servers.compute_api(), action)(context, instance)

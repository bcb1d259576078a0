# SPDX-License-Identifier: Apache-2.0
"""See a migration to its end, and mend or undo one that was cut short."""

import typing as ty

from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import migrate
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import resizes
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import placement
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.evacuation.drain import journal as journals
from nova_lifecycle.evacuation.drain import records as drains
from nova_lifecycle.evacuation.drain import rules
from nova_lifecycle.evacuation import monitor
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import rules as job_rules
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import leases
from nova_lifecycle import states

LOG = logging.getLogger(__name__)

Step = rules.Step

#: Seconds after which an abort is sent again, as its cast may be lost.
ABORT_AGAIN = 30
#: The trash ends a task whose server has not changed for hours.
PULSE = 600
#: A revocation or a confirmation leads straight to another step.
_STEPS_AT_ONCE = 3

_TAKEN_OVER = (
    'Another request took the server over during its move. If it does not '
    'start, its disks may be in the folder {id}_resize on {source}, or on '
    '{destination}.')


class Watch:
    """One look at one move, and the steps that follow from it."""

    instance: ty.Any
    migration: ty.Any
    facts: rules.Facts

    def __init__(self, journal: journals.Journal, move: ty.Any) -> None:
        self.journal = journal
        self.move = move
        self.context = journal.context
        self._live = move.method == drains.LIVE
        #: No other migration of the server has begun since.
        self._is_latest = True

    def follow(self, given_up: bool = False) -> None:
        """:param given_up: the launch has failed, so nothing is awaited."""
        for _step in range(_STEPS_AT_ONCE):
            seen = self._read()
            if self.instance is None:
                self._forget()
                return
            self.facts = self._gather(
                self._ask(self.move.source), self._ask(self.move.destination),
                given_up)
            if self._read() != seen:
                # The hosts have spoken of another moment.
                continue
            step = rules.judge_move(self.facts, self._live)
            try:
                if not self._take(step):
                    return
            except (leases.Lost, exceptions.Overtaken):
                raise
            except Exception as error:
                self.journal.note(self.move, reason=(
                    f'A step of the move failed, and will be tried again: '
                    f'{monitor.gist(error)}.'))
                raise

    # What is known

    def _read(self) -> object:
        move = self.move
        instance = self.instance = servers.load(
            self.context, move.server_id, evacuate.ATTRS)
        every = migrations.of_server(self.context, move.server_id)
        self.migration = next(
            (each for each in every if each.uuid == move.migration_uuid), None)
        self._is_latest = all(
            each.status in migrations.ENDED and (
                self.migration is None or each.id < self.migration.id)
            for each in every if each is not self.migration)
        return instance and (
            instance.host, instance.task_state, self._is_latest,
            self.migration and self.migration.status)

    def _ask(self, host: str) -> rules.End:
        state = hosts.state_of(self.context, host)
        if state is not states.HostState.UP or self.migration is None:
            return rules.End(fenced=state is states.HostState.FENCED)
        answer = rpc.ask_host(
            self.context, host, 'look_at_move', server_id=self.move.server_id)
        return rules.End(**answer) if isinstance(answer, dict) else rules.End()

    @property
    def _is_marked(self) -> bool:
        return self.instance.system_metadata.get(drains.KEY) == (
            self.move.migration_uuid)

    @property
    def _own_task(self) -> str | None:
        task = self.instance.task_state
        return task if self._is_marked and self._is_latest and (
            task in job_rules.TWO_HOST_TASKS) else None

    def _gather(
        self, source: rules.End, destination: rules.End, given_up: bool,
    ) -> rules.Facts:
        move, migration = self.move, self.migration
        changed_at = clock.normalize(
            (migration and migration.updated_at) or move.launched_at)
        return rules.Facts(
            migration and migration.status,
            {move.source: rules.Place.SOURCE,
             move.destination: rules.Place.DESTINATION,
             }.get(self.instance.host, rules.Place.ELSEWHERE),
            source, destination, self._is_marked, self._own_task,
            overdue=given_up or changed_at <= clock.after(
                -conf.CONF.lifecycle.evacuation_start_timeout),
            too_long=move.phase == drains.ABORTING or (
                move.phase == drains.COPYING and move.launched_at <=
                clock.after(-self.journal.job.live_timeout)),
            own_disks=bool(storage.own_disks(self.instance)),
            has_booted=move.arrives == vm_states.ACTIVE and not self._live)

    # Steps

    def _take(self, step: Step) -> bool:
        """Return whether another step may follow at once."""
        if step in (Step.UNDER_WAY, Step.ASK_AGAIN):
            self._wait(step)
            return False
        self.journal.hold_lease()
        match step:
            case Step.REVOKE:
                return self._revoke()
            case Step.CONFIRM:
                self._confirm()
                return True
            case Step.ABORT:
                self._abort()
            case Step.ADOPT:
                self._adopt()
            case Step.TAKE_BACK:
                self._take_back()
            case Step.ARRIVED:
                self._arrive()
            case Step.STAYED:
                self._stay()
            case Step.LET_GO:
                self._let_go()
        return False

    def _wait(self, step: Step) -> None:
        move, facts, values = self.move, self.facts, {}
        if facts.status == rules.RUNNING and move.phase in (
                records.LAUNCHING, records.LAUNCHED):
            values = {'phase': drains.COPYING, 'launched_at': clock.now()}
        self.journal.note(
            move, migration_id=self.migration and self.migration.id, **values,
            reason=rules.why_stalled(facts, move.source, move.destination)
            if step is Step.ASK_AGAIN else self._note)
        if (facts.task and not facts.source.fenced and
                not facts.destination.fenced and clock.normalize(
                    self.instance.updated_at) <= clock.after(-PULSE)):
            servers.swap(self.context, self.instance)

    @property
    def _note(self) -> str | None:
        return rules.arrival(self.move.before['vm_state'], self.move.method)[1]

    def _as_the_move(self) -> types.Context:
        """Return a context whose steps go in the move's own action."""
        context = contexts.with_service_token(
            self.context, self.journal.job.user_id)
        context.request_id = self.move.before['request_id']
        return context

    def _have(self, host: str, method: str, **args: object) -> None:
        migrate.call_host(
            self._as_the_move(), host, method, server_id=self.move.server_id,
            migration_uuid=self.move.migration_uuid, **args)

    def _set_status(self, status: str) -> bool:
        return migrations.swap_status(
            self.context, self.migration.id, self.migration.status, status)

    def _revoke(self) -> bool:
        if not self._set_status(states.REVOKED):
            return True
        if self.facts.status != states.ACCEPTED:
            return True
        # No host can begin it now, so none has to be heard.
        self.migration.status = states.REVOKED
        self._stay()
        return False

    def _abort(self) -> None:
        move = self.move
        if move.phase != drains.ABORTING or (
                move.launched_at <= clock.after(-ABORT_AGAIN)):
            self.journal.note(
                move, phase=drains.ABORTING, launched_at=clock.now())
            migrate.abort(
                contexts.acting_for(self.context, self.journal.job.user_id),
                self.instance, self.migration.id)

    def _confirm(self) -> None:
        # From here on the source's copy may be gone, and there is no way back.
        if self._set_status(rules.CONFIRMING):
            self._have(self.move.source, 'confirm_move')

    def _adopt(self) -> None:
        instance, migration = self.instance, self.migration
        if self._is_latest and instance.task_state in (None, self._own_task):
            LOG.warning('Its guest is on %s, which its move did not record in '
                        'full', migration.dest_compute, instance=instance)
            if self.facts.destination.answered:
                servers.swap(
                    self.context, instance, task_state=task_states.MIGRATING)
                migrate.finish_live(self._as_the_move(), instance, migration)
                self._read()
            cinder.mend_attachments(self.instance)
        if self.instance.host == self.move.source:
            self._put_on(migration.dest_compute, migration.dest_node)
        self._arrive()

    def _put_on(self, host: str, node: str) -> None:
        servers.swap(self.context, self.instance,
                     **migrate.place_on(self.context, host, node))

    def _take_back(self) -> None:
        move, instance = self.move, self.instance
        self._have(move.source, 'take_back_move',
                   boots=move.before['vm_state'] == vm_states.ACTIVE)
        if instance.host != move.source:
            instance.revert_migration_context()
            instance.save()
            self._put_on(move.source, self.migration.source_node)
        self._stay()

    def _clear(self, host: str) -> None:
        """Have a host remove its copy. One that is left does no harm."""
        try:
            self._have(host, 'clear_move')
        except Exception as error:
            LOG.warning('Host %s may still have a copy of server %s: %s',
                        host, self.move.server_id, error)

    # Ends

    def _arrive(self) -> None:
        values = {}
        if not self._live and self._own_task:
            values['vm_state'] = self.move.arrives
            if self.facts.destination.answered:
                values['power_state'] = self.facts.destination.power
        self._release(
            states.COMPLETED if self._live else rules.CONFIRMED,
            self.facts.destination, **values)
        self.journal.note(
            self.move, status=records.MOVED, phase=None, reason=self._note,
            destination=self.instance.host or self.move.destination)

    def _stay(self) -> None:
        move, facts, keys = self.move, self.facts, {}
        if facts.marked and self._is_latest:
            if self._live and facts.status not in (
                    states.FAILED, rules.CANCELLED):
                migrate.undo_live(
                    self.context, self.instance, move.destination,
                    move.before['attachments'])
            if facts.task and facts.destination.answered and (
                    facts.source.has_guest):
                self._clear(move.destination)
                self._read()
            if not self._live and facts.source.fenced:
                # It may have let go of the server's volumes.
                keys[records.TO_RECONNECT] = 'True'
        self._release(states.REVOKED, facts.source, keys)
        self._count_failure()

    def _let_go(self) -> None:
        if self.instance.task_state == task_states.DELETING and (
                not self.facts.overdue):
            return
        self._release(states.REVOKED, rules.End())
        self._give_up(_TAKEN_OVER.format(
            id=self.move.server_id, source=self.move.source,
            destination=self.move.destination))

    def _forget(self) -> None:
        move = self.move
        placement.release_all(self.context, move.migration_uuid, 'migration')
        placement.release_all(self.context, move.server_id)
        for host in (move.source, move.destination):
            if hosts.state_of(self.context, host) is states.HostState.UP:
                self._clear(host)
        self.journal.skip(move, job_rules.DELETED, gone=True, phase=None)

    def _release(
        self, status: str, its_host: rules.End,
        keys: rows.Keys | None = None, **values: ty.Any,
    ) -> None:
        """Close the record, and hand the server back. Safe to repeat."""
        context, instance, move = self.context, self.instance, self.move
        if self.migration and self.migration.status != status and (
            status != states.REVOKED or
            self.migration.status not in migrations.ENDED
        ) and not self._set_status(status):
            raise exceptions.ServerChanged(move.server_id)
        self._settle_room()
        if not self._is_marked:
            return
        if self._is_latest:
            resizes.forget_resize(instance)
            keys = {**(keys or {}), 'old_vm_state': None}
            if self._own_task:
                values.update(task_state=None, progress=0)
            if instance.host == move.source:
                values['availability_zone'] = move.before['availability_zone']
            if self._live and its_host.runs and (
                    instance.vm_state == vm_states.ERROR):
                # Nova's word for a failed move, though the guest runs on.
                values['vm_state'] = move.before['vm_state']
        servers.swap(
            context, instance, {**(keys or {}), drains.KEY: None}, **values)

    def _settle_room(self) -> None:
        """Leave the server with room on its host, and the record with none."""
        instance, move = self.instance, self.move
        room = move.before['room'].get(instance.host)
        # Where Nova has ended it, the owner's next move may have begun.
        by_nova = self.facts.status in (states.FAILED, rules.CANCELLED) or (
            self.facts.status == states.COMPLETED and
            self.facts.place is not rules.Place.SOURCE)
        if room is None or by_nova or not self._is_latest or not migrate.hold(
            self.context, instance,
            {instance.uuid: room, move.migration_uuid: {}},
        ):
            placement.release_all(
                self.context, move.migration_uuid, 'migration')

    def _count_failure(self) -> None:
        journal, move, job = self.journal, self.move, self.journal.job
        aborted = self.facts.status == rules.CANCELLED or (
            move.phase == drains.ABORTING)
        error = move.last_error or self.facts.marked and (
            evacuate.last_fault(self.context, move.server_id, clock.normalize(
                self.migration.created_at)) or
            'a host went down, or did not do its part in time') or None
        last = error and (
            len(move.failed_on) + 1 >=
            conf.CONF.lifecycle.evacuation_max_attempts)
        if self._live and (aborted or last) and job.allow_reboot and (
                job.goes_on):
            journal.note(
                move, status=records.PENDING, method=drains.REBOOT,
                reason='Its live migration failed, so it will be rebooted.',
                failed_on=[], retry_at=None, destination=None, arrives=None,
                phase=None, migration_id=None)
        elif aborted:
            self._give_up(rules.not_converging(
                job.live_timeout if move.phase == drains.ABORTING else None))
        else:
            monitor.end_attempt(journal, move, error)

    def _give_up(self, reason: str) -> None:
        move = self.move
        self.journal.note(
            move, status=records.FAILED, reason=reason, phase=None,
            failed_on=[*move.failed_on, move.destination], destination=None,
            arrives=None)

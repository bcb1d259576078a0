# SPDX-License-Identifier: Apache-2.0
"""Seeded histories of a trash, on Nova's own services."""

import contextlib
import dataclasses
import datetime

import hypothesis
from hypothesis import stateful
from hypothesis import strategies as st

from nova_lifecycle import clock
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.trash import base as trash_base

HOST = 'host1'


@dataclasses.dataclass
class Promise:
    """What the user was told, worked out apart from the product."""

    deadline: datetime.datetime | None = None
    held: bool = False
    forced: bool = False

    def allows_purge(self):
        return self.forced or (
            self.deadline is not None and not self.held and
            clock.now() >= self.deadline)


class Trash(stateful.RuleBasedStateMachine):

    def __init__(self, cloud, seen):
        super().__init__()
        self.cloud, self.seen = cloud, seen
        self.host_is_up = True
        self._new_server()

    def _new_server(self):
        self.server = self.cloud.boot_with_port()
        self.promise = Promise()

    def _answer(self, method, path, body=None, lose=None):
        with self.cloud.lost_cast(lose) if lose else contextlib.nullcontext():
            response = self.cloud.request(
                method, path.format(self.server['id']), body)
        self.cloud.assertIn(response.status_code, (200, 202, 204, 404, 409))
        if response.ok and not lose:
            self.cloud.until(self._is_idle)
        return response.ok

    def _is_idle(self):
        instance = self.cloud.instance(self.server)
        return instance is None or (
            instance.task_state is None and instance.vm_state != 'deleted')

    def _in_trash(self):
        return self.promise.deadline is not None

    @stateful.rule(lost=st.booleans())
    def delete(self, lost):
        if self._answer('DELETE', 'servers/{}',
                        lose='soft_delete_instance' if lost else None):
            self.promise = Promise(clock.after(base.DAY))

    @stateful.precondition(_in_trash)
    @stateful.rule(fault=st.sampled_from([None, 'lost', 'power_on']))
    def restore(self, fault):
        with (self.cloud.break_driver(fault) if fault == 'power_on'
              else contextlib.nullcontext()):
            accepted = self._answer(
                'POST', 'servers/{}/action', {'restore': None},
                lose='restore_instance' if fault == 'lost' else None)
        if not accepted:
            return
        if fault == 'power_on' and self._status() == 'SOFT_DELETED':
            self.seen.add('failed restore')
            self.promise.deadline = max(
                self.promise.deadline, clock.after(base.HOUR))
        else:
            self.seen.add('restore')
            self.promise = Promise()

    @stateful.precondition(_in_trash)
    @stateful.rule(held=st.booleans())
    def hold(self, held):
        if self._answer(
            'PUT', trash_base.TRASH + '/{}', {'server': {'held': held}},
        ):
            self.seen.add('hold')
            self.promise.held = held

    @stateful.precondition(_in_trash)
    @stateful.rule()
    def force_delete(self):
        if self._answer('POST', 'servers/{}/action', {'forceDelete': None}):
            self.cloud.assertFalse(self.promise.held)
            self.promise.forced = True

    @stateful.rule(seconds=st.sampled_from(
        [base.DAY, base.DAY - 1, base.HOUR - 1, 1]))
    def time_passes(self, seconds):
        self.cloud.advance(seconds)
        self.cloud.run_workers()
        if self.promise.allows_purge():
            # One pass may have gone to finishing a lost delete.
            self.cloud.run_workers()
            self.cloud.assertFalse(self.cloud.exists(self.server))
            self.seen.add('purge')

    @stateful.precondition(lambda self: self.host_is_up)
    @stateful.rule()
    def host_fails(self):
        self.cloud.fail_host(HOST)
        self.host_is_up = False
        self.seen.add('host failure')

    @stateful.rule()
    def host_restarts(self):
        self.cloud.recover_host(HOST)
        self.host_is_up = True
        if self._in_trash() and self.cloud.exists(self.server):
            self.cloud.assertEqual([], self.cloud.running_on(self.server))

    def _status(self):
        return self.cloud.show(self.server)['status']

    @stateful.invariant()
    def is_whole_or_was_due_and_left_nothing(self):
        if self.cloud.instance(self.server) is None:
            self.cloud.assertTrue(self.promise.allows_purge())
            self.cloud.assert_purged(self.server)
            if self.host_is_up:
                self.cloud.assertNotIn(
                    self.server['id'], self.cloud.storage.disks.values())
            else:
                self.host_restarts()
            self._new_server()
        else:
            self.cloud.assertIn(
                self.server['id'], self.cloud.storage.disks.values())
            self.cloud.assertEqual(1, len(self.cloud.ports(self.server)))
            self.cloud.assertNotEqual({}, self.cloud.allocations(self.server))

    def teardown(self):
        self.host_restarts()
        self.cloud.request(
            'PUT', f'{trash_base.TRASH}/{self.server["id"]}',
            {'server': {'held': False}})
        self.cloud.act(self.server, 'forceDelete')
        self.cloud.wait_gone(self.server)


class StateMachineTest(trash_base.TrashTestCase):
    HOSTS = (HOST,)
    # The histories share one cloud, and take longer than one scenario does.
    TIMEOUT_SCALING_FACTOR = 4

    def test_nothing_goes_early_and_a_purge_leaves_nothing(self):
        self.advance(0)
        seen = set()
        stateful.run_state_machine_as_test(
            hypothesis.seed(34)(lambda: Trash(self, seen)),
            settings=hypothesis.settings(
                max_examples=8, stateful_step_count=16, deadline=None,
                database=None, phases=[hypothesis.Phase.generate],
                suppress_health_check=list(hypothesis.HealthCheck)))
        self.assertLessEqual({'restore', 'purge', 'host failure'}, seen)

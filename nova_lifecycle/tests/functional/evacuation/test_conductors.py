# SPDX-License-Identifier: Apache-2.0
"""Jobs outlive the conductors that run them."""

import contextlib
import threading
from unittest import mock

from nova.compute import api as compute_api
from nova.compute import rpcapi as compute_rpcapi
from nova import objects
from nova.scheduler.client import query

from nova_lifecycle.adapters import placement
from nova_lifecycle.evacuation import workers
from nova_lifecycle.tests.functional.evacuation import base

# Each step that a conductor takes for a server: an owner and a function.
STEPS = (
    (query.SchedulerQueryClient, 'select_destinations'),
    (compute_api.API, 'evacuate'),
    (compute_api.API, '_record_action_start'),
    ('Migration', 'create'),
    (compute_rpcapi.ComputeAPI, 'rebuild_instance'),
    (placement, 'release'),
)


class Killed(BaseException):
    """Passes every handler, as SIGKILL would."""


class ConductorsTest(base.EvacuationTestCase):

    def setUp(self):
        super().setUp()
        self.flags(evacuation_moves_per_job=1, group='lifecycle')
        (self.current,) = self.job_workers()

    def job_workers(self):
        return [worker for worker in self.lifecycle.plugin.running_workers()
                if isinstance(worker, workers.Jobs)]

    def new_conductor(self):
        self.start_service('conductor')
        return self.job_workers()[-1]

    @contextlib.contextmanager
    def interrupted(self, owner, name, interrupt, after):
        """Interrupt the first call of a function, before it or after."""
        if isinstance(owner, str):
            owner = getattr(objects, owner)
        real, calls = getattr(owner, name), []

        def step(*args, **kwargs):
            calls.append(name)
            first = len(calls) == 1
            if first and not after:
                interrupt()
            result = real(*args, **kwargs)
            if first and after:
                interrupt()
            return result
        with mock.patch.object(owner, name, step):
            yield calls

    def take_over_and_move(self, server):
        """Let the lease lapse, and have another conductor see to a server."""
        self.current = self.other
        self.advance(30)

        def moved():
            self.current.run_once(raise_on_error=True)
            return self.entry(self.job(self.the_job), server)[
                'status'] == 'moved'
        self.until(moved)

    def at_each_step(self, interruptions, scenario):
        """Give each interruption a server of its own, in a job of its own."""
        self.other = self.new_conductor()
        server = self.boot_stopped()
        for step, after in interruptions:
            source = self.show(server)[base.HOST]
            self.fail_host(source)
            self.the_job = self.start_job(source)
            done_before = len(self.migrations(server))
            victim = self.current
            scenario(victim, server, step, after)
            self.other = victim
            self.until(lambda: self.current.run_once() or
                       self.job(self.the_job)['status'] == 'done')
            self.current.run_once()
            self.assert_moved(server, 'SHUTOFF', source)
            self.assertIn(self.migrations(server)[done_before:],
                          (['done'], ['error', 'done']), step)
            self.assertEqual(['host1'], self.boots(server))
            self.recover_host(source)

    def test_conductor_that_is_killed_at_any_step(self):
        def die():
            raise Killed()

        def scenario(victim, server, step, after):
            def is_dead():
                try:
                    victim.run_once()
                except Killed:
                    return True
            with self.interrupted(*step, die, after):
                self.until(is_dead, step)
            self.take_over_and_move(server)
        self.at_each_step([(step, True) for step in STEPS], scenario)

    def test_conductor_that_hangs_at_any_step_and_wakes_after_a_takeover(self):
        def scenario(victim, server, step, after):
            gate = self.gate()
            with self.interrupted(*step, gate, after):
                thread = threading.Thread(target=victim.run_once)
                thread.start()
                self.until(lambda: gate.arrivals, step)
                self.take_over_and_move(server)
                gate.open()
                thread.join()
            # Whatever the hung conductor sent has been handled after this.
            self.until(lambda: 'accepted' not in self.migrations(server))
        self.at_each_step(
            [(STEPS[0], False), (STEPS[0], True), (STEPS[3], True),
             (STEPS[4], False)], scenario)

    def test_hung_conductor_starts_nothing_for_a_server_that_has_moved(self):
        self.other = self.new_conductor()
        server = self.boot()
        self.fail_host('host1')
        self.the_job = self.start_job()
        gate = self.gate()
        with self.interrupted(*STEPS[1], gate, after=False):
            thread = threading.Thread(target=self.current.run_once)
            thread.start()
            self.until(lambda: gate.arrivals)
            self.take_over_and_move(server)
            gate.open()
            thread.join()
        self.assert_moved(server)
        self.assertEqual(2, len(self.boots(server)))

    def test_lease_is_respected_and_a_clean_stop_hands_it_over(self):
        other = self.new_conductor()
        servers = [self.boot(), self.boot()]
        self.fail_host('host1')
        self.advance(0)
        job = self.start_job()
        self.current.run_once()
        self.until(lambda: self.migrations(servers[0]) == ['done'])
        other.run_once()
        self.assertEqual(['moving', 'pending'], self.statuses(self.job(job)))
        self.current.service.stop()
        self.settle(job)
        self.assertEqual([['done']] * 2, list(map(self.migrations, servers)))

    def test_real_conductor_does_not_wait_for_its_poll(self):
        self.flags(evacuation_poll_interval=3600, group='lifecycle')
        servers = [self.boot(), self.boot()]
        self.fail_host('host1')
        self.current.service.stop()
        self.start_service('conductor', periodic_enable=True)
        job = self.start_job()
        self.until(lambda: self.job(job)['status'] == 'done')
        for server in servers:
            self.assert_moved(server)

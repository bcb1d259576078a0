# SPDX-License-Identifier: Apache-2.0
"""The simulator can fail: it finds each kind of fault that a guard mends."""

from unittest import mock

import testtools

from nova_lifecycle.evacuation.drain import rules as drain
from nova_lifecycle.fencing import rules as fencing
from nova_lifecycle import plugin
from nova_lifecycle.stop import hooks as stop
from nova_lifecycle.tests.simulation import test_short
from nova_lifecycle.trash import hooks as trash


class WithoutFixesTest(testtools.TestCase):

    def take_out(self, hooks, *names):
        self.enterContext(mock.patch.dict(hooks))
        for name in names:
            del hooks[name]

    def assert_found(self, fault='Broken: '):
        failures = (
            test_short.failure_of(seed, steps=300) for seed in range(1, 11))
        found = next(filter(None, failures), 'No seed failed')
        if fault not in found:
            self.fail(found)
        print(found.partition('\n')[0], found.rpartition('Broken: ')[2])

    def test_hosts_that_run_late_requests(self):
        self.enterContext(mock.patch.object(
            plugin.LifecyclePlugin, 'wrap_endpoints',
            lambda self, service, endpoints: endpoints))
        self.assert_found()

    def test_a_reset_of_a_server_that_has_no_host(self):
        self.take_out(stop.GUARDS, 'reset_state', 'reboot')
        self.assert_found()

    def test_back_doors_out_of_the_trash(self):
        self.take_out(trash.GUARDS, 'reset_state')
        self.take_out(trash.METHODS, 'ComputeManager._instance_update',
                      'ComputeManager._set_instance_obj_error_state')
        self.assert_found()

    def test_a_fence_that_asks_no_witness(self):
        self.enterContext(mock.patch.object(
            fencing, 'judge',
            return_value=fencing.Verdict(None, 'Silent.', may_mark=True)))
        self.assert_found('is fenced, though')

    def test_a_drain_that_reboots(self):
        self.enterContext(mock.patch.object(
            drain, 'choose_method', return_value=drain.Verdict(
                drain.Action.MOVE, method=drain.records.REBOOT)))
        self.assert_found('A drain reboots')

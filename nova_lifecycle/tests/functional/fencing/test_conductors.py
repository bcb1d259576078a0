# SPDX-License-Identifier: Apache-2.0
"""Conductors that race, hang or are killed in the middle of a fence."""

from unittest import mock

from nova_lifecycle.fencing import store
from nova_lifecycle.tests.functional.fencing import base

SILENCE = base.SILENCE
#: Past a claim.
TAKEOVER = 41


class Killed(BaseException):
    pass


class ConductorsTest(base.FencingTestCase):

    def setUp(self):
        super().setUp()
        self.start_service('conductor')
        self.first, self.second = self.workers('Fences')
        self.partition('host1')

    def at(self, step, then):
        """Act once, right after this many runs of an agent."""
        self.after_agent = lambda action, plug: (
            len(self.actions) == step and then())

    def kill_at(self, step):
        self.at(step, mock.Mock(side_effect=Killed))
        self.assertRaises(Killed, self.look, SILENCE)

    def test_two_conductors_switch_once(self):
        self.after_agent = lambda action, plug: self.second.run_once(True)
        self.look(SILENCE)
        self.assert_health('down', 'fenced')
        self.assertEqual(['status', 'off', 'status'],
                         [action for action, _plug in self.actions])
        self.assertEqual(['suspect', 'started', 'done'], self.told())

    def test_killed_between_the_power_off_and_the_mark(self):
        self.kill_at(2)
        self.look(10)
        self.assert_health('fencing', 'fencing')
        # Not even the brake keeps a host that we switched off from its mark.
        self.partition('host2')
        self.look(TAKEOVER)
        self.assert_health('down', 'fenced')
        self.assertEqual(['host1'], self.switched)

    def test_killed_after_the_mark(self):
        with mock.patch.object(store.Claim, 'release', side_effect=Killed):
            self.assertRaises(Killed, self.look, SILENCE)
        self.look(TAKEOVER)
        self.assert_health('down', 'fenced', 'power is off')
        self.assertEqual(3, len(self.actions))

    def test_killed_and_the_host_is_back_before_the_takeover(self):
        self.kill_at(3)
        self.reconnect('host1')
        self.look(TAKEOVER)
        self.assert_health('up')
        self.assertEqual(3, len(self.actions))

    def test_one_that_hung_before_the_switch_does_not_switch(self):
        def another_fences_and_it_is_mended():
            self.time_passes(TAKEOVER)
            self.second.run_once(True)
            self.assert_health('down', 'fenced')
            self.set_power('host1', 'on')
            self.force_down('host1', False)
            self.time_passes(1000)

        self.at(1, another_fences_and_it_is_mended)
        self.time_passes(SILENCE)
        self.workers('Watch')[0].run_once(True)
        self.first.run_once(True)
        self.assertEqual(['host1'], self.switched)

    def test_one_that_hung_before_the_mark_does_not_mark(self):
        def it_is_switched_on():
            self.time_passes(TAKEOVER)
            self.set_power('host1', 'on')

        self.at(3, it_is_switched_on)
        self.time_passes(SILENCE)
        self.workers('Watch')[0].run_once(True)
        self.first.run_once(True)
        self.assert_health('fencing', 'fencing')

    def test_a_heartbeat_after_the_reading_bars_the_mark(self):
        self.cut_power('host1')
        self.at(1, lambda: self.beat('host1'))
        self.look(SILENCE)
        self.assert_health('up')

    def test_a_device_that_hangs_holds_up_no_other_host(self):
        self.first.service.periodic_enable = True
        gate = self.gate()
        self.after_agent = lambda action, plug: plug == 'host1' and gate()
        self.look(SILENCE)
        self.until(lambda: gate.arrivals)
        self.fence('host2')
        self.first.run_once(True)
        self.until(lambda: self.health('host2')['state'] == 'down')
        gate.open()
        self.until(lambda: self.health()['state'] == 'down')

# SPDX-License-Identifier: Apache-2.0
"""Which hosts are fenced by themselves, and which never are."""

from unittest import mock

from nova.db.main import api as db
from nova.db.main import models
from oslo_db import exception as db_exception
import oslo_messaging as messaging
import sqlalchemy as sa

from nova_lifecycle import clock
from nova_lifecycle.fencing import probes
from nova_lifecycle.tests.functional import base as functional
from nova_lifecycle.tests.functional.evacuation import base as evacuation
from nova_lifecycle.tests.functional.fencing import base
from nova_lifecycle.tests.functional import test_metrics

SILENCE = base.SILENCE


class FencedTest(base.FencingTestCase):

    def test_a_host_that_is_cut_off_loses_its_power_before_it_is_emptied(self):
        self.flags(evacuation_automatic=True, group='lifecycle')
        server = self.boot()
        self.partition('host1')
        self.look(SILENCE - 2)
        self.assert_health('up')
        seen = []
        self.after_agent = lambda action, plug: seen.append(
            (action, self.health()['state']))
        self.look(2)
        self.assertEqual([('status', 'suspect'), ('off', 'fencing'),
                          ('status', 'fencing')], seen)
        self.assert_health('down', 'fenced', 'power is off, by fence_test')
        # With no pass of the evacuation's own worker.
        (job,) = self.call('GET', evacuation.JOBS)['evacuations']
        self.settle(job)
        self.assert_moved(server)
        self.assertEqual(['suspect', 'started', 'done'], self.told())
        self.assertEqual(
            [True], [event['payload']['nova_object.data']['forced_down']
                     for event in self.events('service.update')])
        (event,) = self.call(
            'GET', 'os-lifecycle/events?action=fencing.done',
            headers=functional.LATEST)['events']
        self.assertEqual('host1', event['detail']['host'])

    def test_the_peers_suffice_if_the_conductor_may_not_probe(self):
        answering = probes.answering
        faults = [PermissionError()]

        def fail_once(*args):
            if faults:
                raise faults.pop()
            return answering(*args)

        self.partition('host1')
        with mock.patch.object(probes, 'answering', fail_once):
            self.look(SILENCE)
        self.assert_health('down', 'fenced')

    def test_a_host_that_is_off_is_marked_at_each_death(self):
        for _death in range(2):
            self.cut_power('host1')
            self.look(SILENCE)
            self.assert_health('down', 'fenced')
            self.reconnect('host1')
            self.look(60)
            self.assert_health('down', 'fenced', 'service set --up host1')
            self.force_down('host1', False)
            self.look()
            self.assert_health('up')
            self.assertIsNone(self.health()['fence'])
        self.assertEqual([], self.switched)

    def test_a_mark_that_is_cleared_early_leaves_time_to_boot(self):
        self.cut_power('host1')
        self.look(SILENCE)
        self.set_power('host1', 'on')
        self.force_down('host1', False)
        self.look(200)
        self.assert_health('suspect', 'settling', 'to boot')
        self.assertEqual([], self.switched)
        self.look(101)
        self.assert_health('down', 'fenced')

    def test_a_disabled_host_is_fenced_unless_it_is_drained(self):
        self.boot_trashed(host='host2')
        for host in ('host1', 'host2'):
            self.set_enabled(host, False)
            self.partition(host)
        self.look(functional.HOUR)
        self.assert_health('suspect', 'drained')
        self.assert_health('down', 'fenced', host='host2')
        self.assertEqual(['host2'], self.switched)


class NeverTest(base.FencingTestCase):

    def tearDown(self):
        self.assertEqual([], self.switched)
        super().tearDown()

    def test_nova_compute_alone_has_died(self):
        self.kill_service('host1')
        self.look(SILENCE)
        self.assert_health('suspect', 'host_answers', 'guests may be running')
        # A port that is closed is as good a sign.
        self.addresses['host1'].socket.close()
        self.look(functional.HOUR)
        self.assert_health('suspect', 'host_answers')
        self.run_workers()
        found = test_metrics.scrape(self)
        self.assertEqual([1, 1, 2], [found[name] for name in (
            'host_suspect host_answers host1', 'hosts suspect', 'hosts up')])
        self.mute.clear()
        self.look(10)
        self.assert_health('up')
        self.assertEqual(['suspect', 'blocked', 'recovered'], self.told())
        self.assertEqual([], self.actions)

    def test_any_one_witness_can_save_it(self):
        self.partition('host1')
        self.time_passes(SILENCE)
        with mock.patch.object(self, 'mute', set()):
            self.one_pass()
        self.assert_health('suspect', 'host_answers', 'answers a ping')

        def only_peers_reach_it(message):
            if message.method == 'probe_addresses':
                self.addresses['host1'].answer(True)
            return self._call(message)

        self.wire.answer = only_peers_reach_it
        self.look(60)
        self.assert_health('suspect', 'host_answers', 'answers host')

    def test_another_network_of_the_host_answers(self):
        storage = base.Port()
        self.addCleanup(storage.socket.close)
        self.list_devices(host1={
            'addresses': ['127.0.0.2', f'127.0.0.1:{storage.number}'],
            'devices': [self.device('host1')]})
        self.partition('host1')
        self.look(SILENCE)
        self.assert_health('suspect', 'host_answers', str(storage.number))

    def test_a_firewall_hides_every_host(self):
        for port in self.addresses.values():
            port.answer(False)
        self.kill_service('host1')
        self.look(SILENCE)
        self.assert_health('suspect', 'no_witness', 'fence_probe_port')
        # The power reading needs no witness.
        self.cut_power('host1')
        self.look(10)
        self.assert_health('down', 'fenced')

    def test_the_conductor_reaches_no_host_by_the_queue(self):
        self.partition('host1')
        self.wire.answer = mock.Mock(
            side_effect=messaging.MessagingTimeout(''))
        self.look(SILENCE)
        self.assert_health('suspect', 'no_witness', 'No other host answers')
        self.assertEqual([], self.actions)

    def test_the_database_goes_away_before_the_switch(self):
        self.partition('host1')
        away = self.failing('nova_lifecycle.db.base.write',
                            db_exception.DBConnectionError())
        self.after_agent = lambda action, plug: away.start()
        self.addCleanup(mock.patch.stopall)
        self.time_passes(SILENCE)
        for worker in self.workers():
            worker.run_once()
        self.assertEqual([('status', 'host1')], self.actions)
        self.assert_health('suspect', 'unexamined')

    def test_a_host_that_flaps(self):
        for _flap in range(3):
            self.kill_service('host1')
            self.look(SILENCE)
            self.partition('host1')
            self.look(10)
            self.assert_health('suspect', 'settling')
            self.reconnect('host1')
            self.look(5)
            self.assert_health('up')

    def test_a_heartbeat_arrives_while_the_device_is_read(self):
        self.partition('host1')
        self.after_agent = lambda action, plug: self.beat('host1')
        self.look(SILENCE)
        self.assertEqual([('status', 'host1')], self.actions)
        self.assert_health('up')

    def test_nothing_happens_unless_it_is_switched_on(self):
        self.partition('host1')
        self.time_passes(SILENCE)
        watch, fences = self.workers()
        watch.run_once(raise_on_error=True)
        # Not even for a case that was opened while it was.
        self.flags(fence_automatic=False, group='lifecycle')
        fences.run_once(raise_on_error=True)
        self.look(SILENCE)
        self.assert_health('suspect', 'unexamined', 'fence_automatic')
        self.assertEqual([], self.actions)


class BrakeTest(base.FencingTestCase):

    def test_many_hosts_fall_silent_and_one_is_slow_to_return(self):
        self.partition('host1')
        # The other's last heartbeat is later, so it is not yet overdue.
        self.time_passes(9)
        self.cut_power('host2')
        self.look(SILENCE - 9)
        self.assert_health('up', host='host2')
        self.assert_health('suspect', 'no_witness', 'silent at once')
        for _pass in range(2):
            self.look(functional.HOUR)
        for host in ('host1', 'host2'):
            self.assert_health('suspect', 'many_silent', '2 of', host)
        self.assertEqual(1, self.told().count('held'))
        self.assertEqual([], self.actions)

        self.reconnect('host2')
        self.look(5)
        self.look(290)
        self.assert_health('suspect', 'settling')
        self.look(20)
        self.assert_health('down', 'fenced')
        self.assertEqual(['host1'], self.switched)


class CellsTest(base.FencingTestCase):
    NUMBER_OF_CELLS = 2
    HOSTS = {'host1': 'cell1', 'host2': 'cell1',
             'host3': 'cell2', 'host4': 'cell2'}

    def grow_to(self, count):
        """Add hosts that are only a service's row, with a fresh heartbeat."""
        known = len(self.listing()['hosts'])
        for index, host in enumerate(('host1', 'host3')):
            cell = self.cell_of(host)
            with db.get_context_manager(cell).writer.using(cell) as session:
                session.execute(sa.insert(models.Service), [
                    {'host': f'more{number}', 'binary': 'nova-compute',
                     'last_seen_up': clock.now(), 'disabled': number % 10 == 0}
                    for number in range(known + index, count, 2)])
        self.assertEqual(count, len(self.listing('?state=up')['hosts']))

    def cost_of_a_pass(self):
        """Return the queries in the cells, the others, and the messages."""
        self.look()
        sent = mock.Mock()
        with evacuation.counting_sql() as statements, mock.patch.multiple(
                self.wire, answer=sent, interfere=sent):
            self.one_pass()
        statements = [each for each in statements if each.strip() != 'BEGIN']
        others = sum('lifecycle_' in each or 'cell_mappings' in each
                     for each in statements)
        return len(statements) - others, others, sent.call_count

    def test_healthy_hosts_cost_one_query_a_cell_and_no_message(self):
        self.grow_to(1000)
        self.assertEqual((2, 4, 0), self.cost_of_a_pass())

    def test_a_silent_cell_does_not_hold_up_another(self):
        for host in ('host1', 'host2', 'host3'):
            self.partition(host)
        self.look(SILENCE)
        self.assertEqual(
            ['many_silent', 'many_silent', 'fenced', None],
            [host['cause'] for host in self.listing()['hosts']])
        self.assertEqual(['host3'], self.switched)

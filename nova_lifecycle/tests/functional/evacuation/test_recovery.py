# SPDX-License-Identifier: Apache-2.0
"""Owners choose what follows a host's death, and are told what does."""

from nova_lifecycle.api import microversion
from nova_lifecycle.policies import servers as policies
from nova_lifecycle.tests.functional.evacuation import base


class RecoveryTest(base.EvacuationTestCase):

    def log(self, server):
        """Return what a member sees since the creation, oldest first."""
        entries = self.call(
            'GET', f'servers/{server["id"]}/os-instance-actions',
            api=self.api_fixture.other_api)['instanceActions'][::-1]
        for entry in entries:
            self.assertNotRegex(entry['message'] or '', r'host[0-9]')
        return [(entry['action'], entry['message']) for entry in entries[1:]]

    def actions(self, server):
        return [action for action, _message in self.log(server)]

    def test_each_choice(self):
        restart, stopped, manual = (self.boot() for _server in range(3))
        trashed = self.boot()
        self.assertEqual('restart', self.settings(restart)['recovery'])
        self.settings(stopped, recovery='stopped')
        for server in (manual, trashed):
            self.settings(server, recovery='manual')
        self.call('DELETE', f'servers/{trashed["id"]}')
        self.wait(trashed, 'SOFT_DELETED')
        self.fail_host('host1')
        self.assertIn('manual', self.entry(self.dry_run(), manual)['reason'])
        self.assertEqual([], self.log(restart))

        self.empty(status='incomplete')
        self.assert_moved(restart)
        self.assert_moved(stopped, 'SHUTOFF')
        self.assert_untouched(manual)
        self.assert_moved(trashed, 'SOFT_DELETED')
        self.assertEqual('stopped', self.settings(stopped)['recovery'])
        self.assertEqual(
            ['host_failed', 'evacuate', 'recovered'], self.actions(restart))
        self.assertIn('running on another host', self.log(restart)[-1][1])
        self.assertIn('stopped, as its recovery', self.log(stopped)[-1][1])
        self.assertEqual(['delete', 'evacuate'], self.actions(trashed))

        # A second job has nothing new to tell.
        self.empty(status='incomplete')
        self.recover_host('host1')
        self.fail_host('host1')
        self.settings(manual, recovery='restart')
        self.empty()
        self.assertEqual(
            ['host_failed', 'not_recovered', 'host_returned', 'host_failed',
             'evacuate', 'recovered'], self.actions(manual))

    def test_waiting_and_why(self):
        server = self.boot(flavorRef=self.make_flavor(self.WHOLE_HOST))
        filler, _other = self.fill('host2', 'host3')
        self.fail_host('host1')
        job = self.settle(self.start_job(), 'waiting')
        self.run_workers()
        self.assertEqual([('recovery_waiting', 'No host has room for it.')],
                         self.log(server)[1:])
        self.call('DELETE', f'{base.JOBS}/{job["id"]}')
        self.assertIn('called off', self.log(server)[-1][1])
        self.destroy(filler)
        self.empty()
        self.assertEqual(
            ['host_failed', 'recovery_waiting', 'not_recovered', 'evacuate',
             'recovered'], self.actions(server))

    def test_the_brake(self):
        self.flags(evacuation_automatic=True, group='lifecycle')
        server = self.boot()
        self.fail_host('host1')
        self.fail_host('host2')
        self.run_workers()
        self.assertEqual(
            ['host_failed', 'recovery_waiting'], self.actions(server))
        self.assertIn('Many hosts', self.log(server)[-1][1])

    def test_a_log_that_fails_holds_nothing_up(self):
        server = self.boot()
        self.fail_host('host1')
        with self.failing('nova_lifecycle.adapters.nova.actions.tell',
                          OSError('away')):
            self.empty()
        self.assert_moved(server)

    def test_refusals(self):
        server = self.boot()
        path = f'os-lifecycle/servers/{server["id"]}'
        for value in ('Manual', '', None, True, ['manual']):
            self.settings(server, 400, recovery=value)
        self.settings(server, 404, self.other_api, recovery='manual')
        old = {'headers': {microversion.HEADER: '1.4'}}
        self.assertNotIn('recovery', self.call('GET', path, **old)['server'])
        self.refused(
            400, 'PUT', path, {'server': {'recovery': 'manual'}}, **old)
        self.act(server, 'lock')
        self.settings(
            server, 409, self.api_fixture.other_api, recovery='manual')
        self.act(server, 'unlock')
        with self.lost_cast('stop_instance'):
            self.act(server, 'os-stop')
        self.settings(server, 409, recovery='manual')
        self.policy.set_rules({policies.RECOVERY: '!'}, overwrite=False)
        self.settings(server, 403, recovery='manual')
        self.assertEqual('restart', self.settings(server)['recovery'])

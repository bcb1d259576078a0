# SPDX-License-Identifier: Apache-2.0
"""The list of hosts, and a fence on request."""

from unittest import mock

from nova.tests import fixtures as nova_fixtures
import oslo_messaging as messaging

from nova_lifecycle.api import microversion
from nova_lifecycle.tests.functional import base as functional
from nova_lifecycle.tests.functional.fencing import base


class ApiTest(base.FencingTestCase):
    HOSTS = ('host1', 'host2', 'host3.example.json')

    def names(self, query):
        return [host['host'] for host in self.listing(query)['hosts']]

    def test_list(self):
        self.force_down('host2')
        self.assert_health('down', 'marked', host='host2')
        self.assertEqual(['host2'], self.names('?state=down'))
        page = self.listing('?limit=2')
        self.assertEqual(
            {'host': 'host1', 'state': 'up', 'reason': None, 'cause': None,
             'disabled': False, 'last_heartbeat': mock.ANY, 'fence': None},
            page['hosts'][0])
        self.assertIn('marker=host2', page['hosts_links'][0]['href'])
        self.assertEqual([self.HOSTS[2]], self.names('?marker=host2'))
        with nova_fixtures.DownCellFixture():
            self.assertEqual(
                {'hosts': [],
                 'unavailable_cells': [self.cell_mappings['cell1'].uuid]},
                self.listing())

    def test_refusals(self):
        for query, status in (('?state=dead', 400), ('?limit=x', 400),
                              ('?name=a', 400), ('?host=nobody', 404)):
            self.listing(query, status=status)
        self.listing(api=self.api, status=403)
        self.fence(api=self.api, status=403)
        self.fence('nobody', 404)
        self.fence('a%00b', 400)
        for body in ({'reboot': None}, {'fence': {'force': True}},
                     {'fence': False}, ['fence']):
            self.fence(status=400, body=body)
        old = {microversion.HEADER: '1.4'}
        self.call('GET', base.HOSTS, status=404, headers=old)
        self.call('POST', f'{base.HOSTS}/host1/action', {'fence': None}, 404,
                  headers=old)
        self.flags(fence_devices_file=None, group='lifecycle')
        self.assertIn('is not set', self.fence(status=409)['message'])
        self.wire.answer = mock.Mock(
            side_effect=messaging.MessagingTimeout(''))
        self.fence(status=503)
        self.look()
        self.assertEqual([], self.actions + self.told())

    def test_a_healthy_host_is_fenced_on_request(self):
        self.flags(fence_automatic=False, group='lifecycle')
        host = self.HOSTS[2]
        for _twice in range(2):
            self.assertEqual('fencing', self.fence(host)['state'])
        self.look()
        self.assert_health('down', 'fenced', 'User admin asked', host)
        self.assertEqual(
            {'status': 'done', 'user_id': 'admin', 'reason': mock.ANY,
             'at': mock.ANY}, self.health(host)['fence'])
        self.assertEqual([host], self.switched)
        self.assertEqual(['requested', 'started', 'done'], self.told())

    def test_a_request_passes_the_brake_and_the_witnesses(self):
        self.kill_service('host1')
        self.kill_service('host2')
        self.look(base.SILENCE)
        self.fence()
        self.look()
        self.assert_health('down', 'fenced')
        self.assertEqual(['host1'], self.switched)

    def test_another_machines_device_marks_nothing(self):
        self.list_devices(host1=[self.device('other')])
        for power in ('on', 'off'):
            self.set_power('other', power)
            self.fence()
            self.look()
            self.look(60)
            self.assert_health('up')
            fence = self.health()['fence']
            self.assertEqual('failed', fence['status'])
            self.assertIn("another machine's", fence['reason'])
        self.assertEqual(['other'], self.switched)
        self.look(functional.HOUR)
        self.assertIsNone(self.health()['fence'])

    def test_a_request_that_waited_too_long_cuts_nothing(self):
        self.fence()
        self.look(functional.HOUR)
        self.assert_health('up')
        self.assertIn('too long', self.health()['fence']['reason'])
        self.assertEqual([], self.switched)

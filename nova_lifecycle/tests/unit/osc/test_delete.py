# SPDX-License-Identifier: Apache-2.0
"""The stock ``server delete`` with our hook."""

import types
from unittest import mock

from openstackclient.compute.v2 import server
import requests

from nova_lifecycle.osc.trash import delete
from nova_lifecycle.tests.unit.osc import base

A = 'aaaaaaaa-0000-4000-8000-000000000000'
EVENTS = '/os-lifecycle/events'
DELETE = base.hooked(server.DeleteServer, delete.DeleteHook)
NOTICE = (
    "Server 'web' is in the trash until 2027-02-01T12:00:00Z. To undo the "
    f'delete: openstack server trash restore {A}\n')


class DeleteTest(base.CommandTestCase):

    def setUp(self):
        super().setUp()
        self.compute = self.manager.compute = mock.Mock()
        self.events = self.reply('GET', EVENTS, {'events': [
            {'server_id': server_id,
             'detail': {'name': name, 'purge_at': '2027-02-01T12:00:00Z'}}
            for server_id, name in ((A, 'web'), ('b', 'deleted elsewhere'))]})

    def assert_deletes(self, line='web'):
        self.compute.reset_mock()
        self.assertEqual('', self.run_command(DELETE, line))
        self.assertEqual(0, self.exit_code)
        self.compute.delete_server.assert_called_once()

    def test_says_until_when_by_name_or_id(self):
        self.assert_deletes('web')
        self.assert_deletes(A)
        self.assertEqual(NOTICE * 2, self.log.output)

    def test_goes_by_the_clock_of_the_cloud(self):
        self.http.get(
            base.ENDPOINT + '/os-lifecycle',
            headers={'Date': 'Fri, 31 Jan 2020 12:00:30 GMT'},
            json={'version': {'max_version': '1.3'},
                  'features': {'trash': True}})
        self.assert_deletes()
        request = self.events.last_request
        self.assertEqual(['u1'], request.qs['user_id'])
        self.assertEqual('2020-01-31t12:00', request.qs['since'][0][:16])

    def test_a_delete_that_was_final_promises_nothing(self):
        self.assert_deletes('never-launched')
        self.assertEqual('', self.log.output)

    def test_force_asks_nothing(self):
        self.assert_deletes('web --force')
        self.assertEqual(0, self.http.call_count)

    def test_one_failure_does_not_silence_the_rest(self):
        self.compute.find_server.side_effect = [
            Exception('No such server'), types.SimpleNamespace(id=A)]
        self.assertEqual(
            '1 of 2 servers failed to delete.',
            self.run_failing(DELETE, 'db web'))
        self.assertIn(NOTICE, self.log.output)

    def test_stock_cloud_costs_one_call(self):
        self.reply('GET', '/os-lifecycle', 404)
        self.assert_deletes()
        self.assertEqual((1, ''), (self.http.call_count, self.log.output))

    def test_older_cloud(self):
        self.use_cloud('1.2')
        self.assert_deletes()
        self.assertIn('"openstack server trash list"', self.log.output)
        self.assertFalse(self.events.called)

    def test_no_reply_fails_a_delete(self):
        for reply in (
            {'status_code': 403}, {'text': '<html>'}, {'json': {}},
            {'exc': requests.exceptions.ReadTimeout},
        ):
            events = self.http.get(base.ENDPOINT + EVENTS, **reply)
            self.assert_deletes()
            self.assertEqual(
                [delete.TIMEOUT], [r.timeout for r in events.request_history])
        self.assertNotIn('To undo', self.log.output)

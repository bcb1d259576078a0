# SPDX-License-Identifier: Apache-2.0
"""``server stop`` and ``suspend`` with our hooks, and the report."""

import types
from unittest import mock

from openstackclient.compute.v2 import server

from nova_lifecycle.osc import stop
from nova_lifecycle.tests.unit.osc import base

ACTION = '/servers/web/action'
ACTIONS = '/servers/web/os-instance-actions'

STOP = base.hooked(server.StopServer, stop.StopHook)
START = base.hooked(server.StartServer, stop.StartHook)
SUSPEND = base.hooked(server.SuspendServer, stop.SuspendHook)


def shown(status, task=None):
    return {'server': {'status': status, 'OS-EXT-STS:task_state': task}}


def log(**messages):
    return {'instanceActions': [
        {'request_id': request_id, 'message': message}
        for request_id, message in messages.items()]}


class StopTest(base.CommandTestCase):

    def setUp(self):
        super().setUp()
        self.compute = self.manager.compute = mock.Mock()
        self.compute.find_server.side_effect = (
            lambda name, **kwargs: types.SimpleNamespace(id=name))
        self.reply('POST', ACTION, 202)
        self.reply('GET', ACTIONS, log())

    def test_start_waits_and_says_why_it_failed(self):
        self.reply('GET', '/servers/web', shown('SHUTOFF', 'powering-on'),
                   shown('ACTIVE'), shown('SHELVED_OFFLOADED'))
        self.reply('GET', ACTIONS, *[log(old='Earlier.')] * 3,
                   log(new='No valid host.', old='Earlier.'))
        self.run_command(START, 'web --wait')
        self.assertEqual('Server web is SHELVED_OFFLOADED. No valid host.',
                         self.run_failing(START, 'web --wait'))
        self.compute.start_server.assert_not_called()
        self.run_command(START, 'web')
        self.compute.start_server.assert_called_once_with('web')

    def test_auto_is_the_default_and_is_sent_once(self):
        self.run_command(STOP, 'web')
        self.assertEqual(
            [('POST', ACTION, {'os-stop': {'lifecycle:mode': 'auto'}})],
            self.changes())
        self.compute.stop_server.assert_not_called()

    def test_suspend_accepts_a_loss(self):
        self.run_command(SUSPEND, 'web --mode offload --accept-loss')
        self.assertEqual([('POST', ACTION, {'suspend': {
            'lifecycle:mode': 'offload', 'lifecycle:accept_loss': True}})],
            self.changes())
        self.compute.suspend_server.assert_not_called()

    def test_accept_loss_needs_offload(self):
        self.assertIn('needs --mode offload',
                      self.run_failing(STOP, 'web --accept-loss'))
        self.assertEqual([], self.changes())

    def test_stock_cloud_gets_the_stock_call(self):
        self.reply('GET', '/os-lifecycle', 404)
        for line in ('web', 'web --mode auto', 'web --mode retain'):
            self.run_command(STOP, line)
        self.assertEqual(3, self.compute.stop_server.call_count)
        self.assertEqual([], self.changes())

    def test_stock_cloud_refuses_offload(self):
        self.reply('GET', '/os-lifecycle', 404)
        self.assertIn('cannot offload',
                      self.run_failing(STOP, 'web --mode offload'))
        self.assertEqual([], self.changes())
        self.compute.stop_server.assert_not_called()

    def test_stock_cloud_can_be_waited_for(self):
        self.reply('GET', '/os-lifecycle', 404)
        polls = self.reply('GET', '/servers/web',
                           shown('ACTIVE', 'powering-off'), shown('SHUTOFF'))
        self.run_command(STOP, 'web --wait')
        self.assertEqual([('POST', ACTION, {'os-stop': None})], self.changes())
        self.assertEqual(2, polls.call_count)

    def test_refused_discovery_blocks_only_an_explicit_mode(self):
        self.reply('GET', '/os-lifecycle', 403)
        self.assertIn('403', self.run_failing(STOP, 'web --mode retain'))
        self.run_command(STOP, 'web')
        self.compute.stop_server.assert_called_once_with('web')

    def test_wait_passes_through_shelved(self):
        polls = self.reply(
            'GET', '/servers/web', shown('ACTIVE', 'shelving'),
            shown('SHELVED'), shown('SHELVED_OFFLOADED'))
        self.run_command(STOP, 'web --mode offload --wait')
        self.assertEqual(3, polls.call_count)

    def test_failed_offload_is_an_error_with_its_own_reason(self):
        self.reply('GET', '/servers/web', shown('SHUTOFF'))
        self.reply('GET', ACTIONS, log(old='Long ago.'),
                   log(old='Long ago.', new='Glance is full.'))
        self.assertEqual(
            'Server web is SHUTOFF. Glance is full.',
            self.run_failing(STOP, 'web --mode offload --wait'))

    def test_failed_offload_in_auto_is_a_warning(self):
        self.reply('GET', '/servers/web', shown('SHUTOFF'))
        self.reply('GET', ACTIONS, log(), log(new='Glance is full.'))
        self.run_command(STOP, 'web --wait')
        self.assertIn('Glance is full.', self.log.output)

    def test_server_that_stays_up_is_an_error(self):
        self.reply('GET', '/servers/web', shown('ACTIVE'))
        self.assertIn('is ACTIVE', self.run_failing(STOP, 'web --wait'))

    def test_one_refusal_does_not_stop_the_rest(self):
        self.reply('POST', '/servers/db/action', 409)
        self.assertIn('1 of 2', self.run_failing(STOP, 'db web'))
        self.assertEqual(ACTION, self.changes()[-1][1])


class ReportTest(base.CommandTestCase):

    def test_usage_has_a_row_for_each_blocker(self):
        total = {'servers': 1, 'vcpus': 2, 'ram_mb': 3, 'disk_gb': 4,
                 'devices': {'VGPU': 1}}
        self.reply('GET', '/os-lifecycle/stopped-usage?host=h1', {
            'usage': {'held': total, 'freeable': total, 'blocked': total,
                      'blocked_by': {'vtpm': total}},
            'unavailable_cells': ['cell9']})
        rows = self.run_json(stop.ListStoppedUsage, '--host h1')
        self.assertEqual(['held', 'freeable', 'blocked', 'blocked by vtpm'],
                         [row['Part'] for row in rows])
        self.assertEqual({'VGPU': 1}, rows[0]['Devices'])
        self.assertIn('cell9', self.log.output)

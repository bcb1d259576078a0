# SPDX-License-Identifier: Apache-2.0
"""The commands of protection, undo and schedules."""

import types
from unittest import mock

from nova_lifecycle.osc import protection
from nova_lifecycle.osc import rebuild
from nova_lifecycle.osc import recovery
from nova_lifecycle.osc import schedule
from nova_lifecycle.tests.unit.osc import base
from nova_lifecycle.tests.unit.osc import test_stop

WEB = '/os-lifecycle/servers/web'
SHOWN = {'server': {
    'id': 'web', 'schedule': {'stop': '0 19 * * *', 'start': '0 7 * * *'},
    'schedule_status': {'next': [{'at': 'soon', 'action': 'stop'}]}}}


class SettingsTest(base.CommandTestCase):

    def setUp(self):
        super().setUp()
        self.manager.compute = mock.Mock(
            find_server=lambda name, **kwargs: types.SimpleNamespace(id=name))
        for method in ('GET', 'PUT'):
            self.reply(method, WEB, SHOWN)
        self.reply('POST', f'{WEB}/action', 202)

    def test_each_sends_only_what_it_was_given(self):
        for command, line, body in (
            (protection.Unprotect, '', {'server': {'protected': False}}),
            (schedule.SetSchedule, '--timezone UTC',
             {'server': {'schedule': {'timezone': 'UTC'}}}),
            (schedule.UnsetSchedule, '--stop',
             {'server': {'schedule': {'stop': None}}}),
            (schedule.UnsetSchedule, '--stop --start',
             {'server': {'schedule': None}}),
            (schedule.SkipSchedule, '--until 2030-01-01T01:00+01:00',
             {'skip_schedule': {'until': '2030-01-01T00:00:00Z'}}),
            (rebuild.UndoRebuild, '--copy c1',
             {'undo_rebuild': {'copy_id': 'c1'}}),
        ):
            self.run_command(command, f'web {line}')
            self.assertEqual(body, self.changes()[-1][2])

    def test_recovery(self):
        self.run_command(recovery.SetRecovery, 'manual web')
        self.assertEqual([('PUT', WEB, {'server': {'recovery': 'manual'}})],
                         self.changes())
        self.use_cloud('1.4')
        self.assertIn(
            '1.5', self.run_failing(recovery.SetRecovery, 'manual web'))

    def test_one_refusal_does_not_stop_the_rest(self):
        self.reply('PUT', '/os-lifecycle/servers/db', 409)
        self.assertIn('1 of 2', self.run_failing(protection.Protect, 'db web'))
        self.assertEqual(('PUT', WEB, {'server': {'protected': True}}),
                         self.changes()[-1])

    def test_undo_that_is_called_off_fails_though_the_server_runs(self):
        self.reply('GET', '/servers/web', test_stop.shown('ACTIVE'))
        self.reply('GET', test_stop.ACTIONS, test_stop.log(),
                   test_stop.log(new='Not rebuilt.'))
        self.assertIn('Not rebuilt.',
                      self.run_failing(rebuild.UndoRebuild, 'web --wait'))

    def test_older_cloud(self):
        self.use_cloud('1.3')
        self.assertIn('1.4', self.run_failing(protection.Protect, 'web'))
        self.assertEqual([], self.changes())

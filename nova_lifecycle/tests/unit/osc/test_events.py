# SPDX-License-Identifier: Apache-2.0
"""``lifecycle event list``."""

from nova_lifecycle.osc import events
from nova_lifecycle.tests.unit.osc import base

A = 'aaaaaaaa-0000-4000-8000-000000000000'
TRASH = '/os-lifecycle/trash'
DETAIL = {'name': 'web', 'held': False, 'missing': ['One.', 'T\x1bwo.']}


class EventTest(base.CommandTestCase):

    def setUp(self):
        super().setUp()
        self.events = self.reply('GET', '/os-lifecycle/events', {'events': [{
            'id': 'e1', 'at': '2027-01-31T18:00:00Z',
            'action': 'trash.incomplete', 'server_id': A, 'user_id': 'u1',
            'project_id': 'p1', 'detail': DETAIL}]})
        self.reply('GET', '/servers', {'servers': []})
        self.reply('GET', TRASH, {'servers': []})

    def test_list(self):
        (row,) = self.run_json(events.ListEvent)
        self.assertEqual(
            ('web', 'me', 'demo', DETAIL),
            tuple(row[heading] for heading in (
                'Server Name', 'User Name', 'Project Name', 'Detail')))
        table = self.run_command(events.ListEvent)
        for line in ('held: False', 'missing: One.', r'missing: T\x1bwo.'):
            self.assertIn(line, table)

    def test_filters(self):
        self.identity.find_user().id = 'u2'
        self.identity.find_project().id = 'p2'
        self.run_command(
            events.ListEvent,
            f'--server {A} --user bob --project ops --action trash.purged '
            '--since 2020-01-01T01:00+01:00 --limit 5')
        self.assertEqual({
            'server_id': [A], 'user_id': ['u2'], 'project_id': ['p2'],
            'action': ['trash.purged'], 'since': ['2020-01-01t00:00:00z'],
            'limit': ['5']}, self.events.last_request.qs)

    def test_server_by_name(self):
        line = '--server web'
        self.assertIn('was purged', self.run_failing(events.ListEvent, line))

        self.reply('GET', TRASH, {'servers': [{'id': A, 'deleted_at': 'T'}]})
        self.run_command(events.ListEvent, line)
        self.assertEqual([A], self.events.last_request.qs['server_id'])

        self.reply(
            'GET', '/servers', {'servers': [{'id': 'b', 'name': 'web'}]})
        self.assertEqual(
            ['  b, live', f'  {A}, deleted at T'],
            self.run_failing(events.ListEvent, line).splitlines()[1:])

    def test_older_cloud(self):
        self.use_cloud('1.2')
        self.assertIn('API 1.3', self.run_failing(events.ListEvent))

# SPDX-License-Identifier: Apache-2.0
"""``openstack project orphan ...``, against canned replies."""

from nova_lifecycle.osc import orphan_projects as commands
from nova_lifecycle.tests.unit.osc import base

PROJECTS = '/os-lifecycle/orphan-projects'
ACTION = f'{PROJECTS}/p/action'


def resource(fate, name='data', reason=None):
    return {'kind': 'volume', 'id': 'v', 'name': name, 'fate': fate,
            'reason': reason}


def project(status='found', **fields):
    return {'warnings': [], 'orphan_project': {
        'id': 'p', 'status': status, 'plan': 'abc', 'purge_at': 'soon',
        'counts': {'volume': 2}, 'unread': {}, 'note': None, 'pending': None,
        'resources': [resource('delete', '\x1b[2J'),
                      resource('keep', reason='It is in use.')], **fields}}


class ProjectTest(base.CommandTestCase):

    def test_list_and_show_warn_of_what_is_unread(self):
        shown = project(unread={'image': 'Glance is away.'})
        self.reply('GET', PROJECTS,
                   {'orphan_projects': [shown['orphan_project']]})
        self.reply('GET', f'{PROJECTS}/p', shown)
        self.assertIn('volume: 2', self.run_command(commands.ListProject))
        text = self.run_command(commands.ShowProject, "' p '")
        self.assertIn("keep    volume v 'data': It is in use.", text)
        self.assertNotIn('\x1b', text)
        self.assertEqual(2, self.log.output.count('Glance is away.'))

    def test_approve_asks_and_names_the_plan_that_it_printed(self):
        self.reply('POST', ACTION, project())
        self.run_failing(commands.ApproveProject, 'p', stdin='n\n')
        self.run_command(
            commands.ApproveProject, 'p --grace-period 0', stdin='y\n')
        self.assertEqual(
            [{'dry_run': True}, {'dry_run': True, 'grace_period': 0},
             {'plan': 'abc', 'grace_period': 0}],
            [body['approve'] for _method, _path, body in self.changes()])

    def test_a_wait_fails_if_the_approval_ends_otherwise(self):
        self.reply('POST', ACTION, project())
        self.reply('GET', f'{PROJECTS}/p', project('purging', note='Busy.'),
                   project('purged'), project('found'))
        self.assertIn('1 resource(s) stay', self.run_command(
            commands.ApproveProject, 'p --yes --wait'))
        self.assertIn('released', self.run_failing(
            commands.ApproveProject, 'p --yes --wait'))

    def test_release_reports_a_server_that_did_not_come_back(self):
        self.reply('POST', ACTION, project(pending='release'))
        self.reply('GET', f'{PROJECTS}/p', project(note='Over quota.'))
        self.assertEqual('Over quota.', self.run_failing(
            commands.ReleaseProject, 'p --wait'))

    def test_transfer_stops_at_what_is_blocked(self):
        self.identity.find_project.return_value.id = 'heir'
        self.identity.find_user.return_value.id = 'carol'
        line = 'p --to-project shop --to-user c --yes --wait'
        self.reply('POST', ACTION, *(
            {**project(), 'transfer': {
                'possible': fate == 'move', 'resources': [resource(fate)]}}
            for fate in ('blocked', 'move')))
        self.reply('GET', f'{PROJECTS}/p', project(pending='transfer'), 404)
        self.assertIn(
            'blocked', self.run_failing(commands.TransferProject, line))
        self.assertIn('done', self.run_command(commands.TransferProject, line))
        self.assertEqual(
            [True, True, None],
            [body['transfer'].get('dry_run') for *_, body in self.changes()])

    def test_an_older_cloud(self):
        self.use_cloud('1.4')
        self.assertIn('1.6', self.run_failing(commands.ListProject))

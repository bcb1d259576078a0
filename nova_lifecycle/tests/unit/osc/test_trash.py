# SPDX-License-Identifier: Apache-2.0
"""The trash and retention commands, for replies that are hard to stage."""

import datetime
import types

from nova_lifecycle.osc import retention
from nova_lifecycle.osc import trash
from nova_lifecycle.osc import values
from nova_lifecycle.tests.unit.osc import base

TRASH = '/os-lifecycle/trash'
A = 'aaaaaaaa-0000-4000-8000-000000000000'
B = 'bbbbbbbb-0000-4000-8000-000000000000'


def entry(server_id=A, **fields):
    return {
        'id': server_id, 'name': 'web', 'status': 'trashed', 'held': False,
        'deleted_at': None, 'deleted_by': 'u1', 'project_id': 'p1',
        'attachments': 'keep',
        'purge_at': '2027-01-31T18:00:00Z', 'purge_error': None, **fields}


def live(status, task_state=None):
    return {'server': {'status': status, 'OS-EXT-STS:task_state': task_state}}


class TrashTest(base.CommandTestCase):

    def setUp(self):
        super().setUp()
        self.reply('GET', '/servers', {'servers': []})
        self.reply('GET', TRASH, {'servers': []})
        self.reply('GET', f'{TRASH}?name=web', {'servers': [entry()]})
        self.reply('GET', f'{TRASH}/{A}', {'server': entry()})
        self.reply('GET', f'{TRASH}/{B}', 404)
        self.reply('POST', f'/servers/{A}/action', 202)
        self.reply('PUT', f'{TRASH}/{A}', {'server': entry()})

    def test_stock_cloud(self):
        self.reply('GET', '/os-lifecycle', 404)
        self.assertIn(
            'does not run nova-lifecycle',
            self.run_failing(trash.PurgeTrash, 'web db'))
        self.assertEqual([], self.changes())

    def test_list_warns_of_a_down_cell_and_of_a_trash_that_is_off(self):
        self.reply('GET', '/os-lifecycle', {'features': {'trash': False}})
        self.reply(
            'GET', TRASH, {'servers': [entry()], 'unavailable_cells': ['c2']})
        self.assertEqual(
            f'{A} web\n',
            self.run_command(trash.ListTrash, '-f value -c ID -c Name'))
        self.assertIn('did not answer: c2', self.log.output)
        self.assertIn('The trash is off', self.log.output)

    def test_list_puts_the_latest_delete_first_unless_it_is_paged(self):
        self.reply('GET', TRASH, {'servers': [
            entry(A, deleted_at='2027-01-01T00:00:00Z'),
            entry(B, deleted_at='2027-01-02T00:00:00Z')]})
        for options, ids in (('', [B, A]), ('--limit 2', [A, B])):
            rows = self.run_json(trash.ListTrash, options)
            self.assertEqual(ids, [row['ID'] for row in rows])

    def test_show_by_a_pasted_id(self):
        self.assertEqual(
            entry(project_name='demo', deleted_by_name='me'),
            self.run_json(trash.ShowTrash, f'" {A.upper()} "'))

    def test_show_by_name_has_the_details(self):
        parts = [
            {'kind': 'port', 'id': 'p', 'available': True, 'reason': None},
            {'kind': 'floating_address', 'id': '203.0.113.7',
             'available': False, 'reason': 'It is in use.'}]
        full = entry(image_id='i1', addresses=['10.0.0.4', '10.0.0.5'],
                     tags=['\x1b[2Jx'], comes_back=parts)
        self.reply('GET', f'{TRASH}/{A}', {'server': full})
        self.http.get(f'{base.GLANCE}/images/i1', json={'name': 'tiny'})
        table = self.run_command(trash.ShowTrash, 'web')
        for text in (
            'tiny', '10.0.0.4, 10.0.0.5', r'\x1b[2Jx', 'yes: port p',
            'no: floating address 203.0.113.7 (It is in use)',
        ):
            self.assertIn(text, table)
        self.assertLessEqual(
            {'comes_back', 'tags'}, {
                key for key, value in
                self.run_json(trash.ShowTrash, 'web').items()
                if full.get(key) == value})

    def test_show_does_not_take_unknown_for_nothing(self):
        self.reply('GET', f'{TRASH}/{A}', {'server': entry(comes_back=None)})
        self.assertIn('unknown', self.run_command(trash.ShowTrash, A))

    def test_name_that_looks_like_an_id(self):
        self.reply('GET', f'{TRASH}?name={B}', {'servers': [entry()]})
        self.assertEqual(A, self.run_json(trash.ShowTrash, B)['id'])

    def test_ambiguous_name_lists_the_times_of_deletion(self):
        self.reply('GET', f'{TRASH}?name=web', {'servers': [
            entry(A, deleted_at='2027-01-01T00:00:00Z'),
            entry(B, deleted_at='2027-01-02T00:00:00Z', deleted_by='u2')]})
        self.assertEqual([
            f"  {B} ('web'), deleted at 2027-01-02T00:00:00Z by u2 in demo",
            f"  {A} ('web'), deleted at 2027-01-01T00:00:00Z by me in demo",
        ], self.run_failing(trash.PurgeTrash, 'web').splitlines()[1:])
        self.assertEqual([], self.changes())

    def test_name_is_not_trusted_while_a_cell_is_down(self):
        self.reply(
            'GET', f'{TRASH}?name=web',
            {'servers': [entry()], 'unavailable_cells': ['c2']})
        self.assertIn(A, self.run_failing(trash.PurgeTrash, 'web'))
        self.assertEqual([], self.changes())

    def test_purge_touches_nothing_outside_the_trash(self):
        self.reply('GET', TRASH, {'servers': [entry()]})
        self.assertIn(
            'Give the name', self.run_failing(trash.PurgeTrash, '""'))
        self.reply('GET', TRASH, {'servers': []})
        self.assertIn(
            'No server in the trash', self.run_failing(trash.PurgeTrash, B))
        self.assertEqual([], self.changes())

    def test_one_failure_does_not_stop_the_rest(self):
        self.assertEqual(
            'Failed to restore 1 of 2.',
            self.run_failing(trash.RestoreTrash, 'db web web'))
        self.assertIn("Failed to restore 'db'", self.log.output)
        self.assertEqual(
            [('POST', f'/servers/{A}/action', {'restore': None})],
            self.changes())

    def test_restore_waits_until_the_server_is_at_rest(self):
        self.reply(
            'GET', f'{TRASH}/{A}', {'server': entry(status='restoring')}, 404)
        show = self.reply(
            'GET', f'/servers/{A}',
            live('SHUTOFF', 'powering-on'), live('ACTIVE'))
        self.run_command(trash.RestoreTrash, 'web --wait')
        self.assertEqual(2, show.call_count)

    def test_restore_that_falls_back_into_the_trash(self):
        self.assertIn(
            'still in the trash, until 2027-01-31',
            self.run_failing(trash.RestoreTrash, 'web --wait'))

    def test_wait_times_out(self):
        self.reply('GET', f'{TRASH}/{A}', {'server': entry(status='purging')})
        self.assertIn('Timed out', self.run_failing(
            trash.PurgeTrash, 'web --wait --timeout 0'))

    def test_purge_wait_shows_why_it_is_stuck(self):
        self.reply(
            'GET', f'{TRASH}/{A}', {'server': entry(status='purging')},
            {'server': entry(purge_error='Neutron is away')})
        self.assertIn(
            'Neutron is away',
            self.run_failing(trash.PurgeTrash, 'web --wait'))

    def test_purge_wait_tells_gone_from_restored(self):
        self.reply('GET', f'{TRASH}/{A}', 404)
        self.reply('GET', f'/servers/{A}', 404, live('ACTIVE'))
        self.run_command(trash.PurgeTrash, 'web --wait')
        self.assertIn(
            'was not purged', self.run_failing(trash.PurgeTrash, 'web --wait'))

    def test_set(self):
        self.run_command(
            trash.SetTrash, 'web --no-hold --purge-at 2027-01-31T19:00+01:00')
        body = {'server': {'held': False, 'purge_at': '2027-01-31T18:00:00Z'}}
        self.assertEqual([('PUT', f'{TRASH}/{A}', body)], self.changes())

    def test_set_purge_in(self):
        def in_36_hours():
            now = datetime.datetime.now(datetime.UTC)
            return values.format_moment(now + datetime.timedelta(hours=36))

        earliest = in_36_hours()
        self.run_command(trash.SetTrash, 'web --purge-in 36h')
        sent = self.http.last_request.json()['server']
        self.assertEqual(['purge_at'], list(sent))
        self.assertTrue(earliest <= sent['purge_at'] <= in_36_hours(), sent)

    def test_set_nothing(self):
        self.assertIn(
            'Nothing to set', self.run_failing(trash.SetTrash, 'web'))

    def test_set_as_a_member_of_an_older_cloud(self):
        self.reply('PUT', f'{TRASH}/{A}', 403)
        line = 'web --purge-in 1h'
        self.assertNotIn('1.3', self.run_failing(trash.SetTrash, line))
        self.use_cloud('1.2')
        self.assertIn(
            'For a member, moving the purge time needs nova-lifecycle API 1.3',
            self.run_failing(trash.SetTrash, line))

    def test_detach(self):
        port = types.SimpleNamespace(id=B, name='front')
        ports = self.manager.sdk_connection.network.ports
        ports.side_effect = [[port], [port], []]
        path = f'/servers/{A}/os-interface/{B}'
        self.reply('DELETE', path, 202)
        self.assertEqual('Failed to detach 1 of 2.', self.run_failing(
            trash.DetachTrash, 'web --port back --port front --wait'))
        self.assertIn(
            f"no port 'back'. Its ports: {B} ('front')", self.log.output)
        self.assertEqual([('DELETE', path, None)], self.changes())
        self.assertEqual(3, ports.call_count)
        ports.assert_called_with(device_id=A)

    def test_detach_where_it_can_not_work(self):
        self.reply(
            'GET', f'{TRASH}/{A}', {'server': entry(attachments='release')})
        line = f'{A} --port front'
        self.assertIn(
            'released its ports', self.run_failing(trash.DetachTrash, line))
        self.use_cloud('1.2')
        self.assertIn('API 1.3', self.run_failing(trash.DetachTrash, line))
        self.assertEqual([], self.changes())

    def test_usage_adds_up(self):
        sizes = {'servers': 1, 'vcpus': 2, 'ram_mb': 512, 'disk_gb': 10}
        self.reply('GET', '/os-lifecycle/trash-usage', {'usages': [
            {'project_id': 'p1', 'host': 'h1', **sizes},
            {'project_id': 'p2', 'host': 'h1', **sizes},
            {'project_id': 'p2', 'host': None, **sizes},
        ]})
        for option, rows in {
            '--by host': 'h1 2 4 1024 20\nNone 1 2 512 10\n',
            '--by project': 'p1 1 2 512 10\np2 2 4 1024 20\n',
            '-c Servers': '1\n1\n1\n',
        }.items():
            self.assertEqual(rows, self.run_command(
                trash.ListTrashUsage, f'{option} -f value'))


class RetentionTest(base.CommandTestCase):

    RULE = '/os-lifecycle/retentions/p1'

    def setUp(self):
        super().setUp()
        self.identity.find_project().id = 'p1'
        self.reply('PUT', self.RULE, {})
        self.reply('DELETE', self.RULE, 204)

    def test_show(self):
        rule = {'project_id': 'p1', 'seconds': 129600}
        self.reply('GET', self.RULE, {'retention': rule})
        for project in ('demo', ''):
            self.assertEqual(
                {**rule, 'retention': '1d12h', 'project_name': 'demo'},
                self.run_json(retention.ShowRetention, project))

    def test_show_with_no_project_at_all(self):
        self.manager.auth_ref.project_id = None
        self.assertIn(
            'Give the name', self.run_failing(retention.ShowRetention))

    def test_attachments(self):
        self.run_command(retention.SetRetention, 'demo --attachments release')
        for options in ('--attachments', '--retention --max-servers'):
            self.run_command(retention.UnsetRetention, f'demo {options}')
        self.assertEqual([
            {'attachments': 'release'}, {'attachments': None},
            {'seconds': None, 'max_servers': None},
        ], [body['retention'] for _method, _path, body in self.changes()])

    def test_older_cloud(self):
        self.use_cloud('1.2')
        self.reply('GET', self.RULE, 403)
        for command, line in (
            (retention.SetRetention, 'demo --attachments keep'),
            (retention.UnsetRetention, 'demo --attachments'),
            (retention.ShowRetention, ''),
        ):
            self.assertIn('API 1.3', self.run_failing(command, line))
        self.run_command(
            retention.UnsetRetention, 'demo --retention --max-servers')
        self.assertEqual([('DELETE', self.RULE, None)], self.changes())

    def test_set_and_unset_send_only_what_was_given(self):
        self.run_command(retention.SetRetention, 'demo --retention 0')
        self.run_command(retention.SetRetention, 'demo --max-servers 5')
        self.run_command(retention.UnsetRetention, 'demo --max-servers')
        self.run_command(retention.UnsetRetention, 'demo')
        self.assertEqual([
            ('PUT', self.RULE, {'retention': {'seconds': 0}}),
            ('PUT', self.RULE, {'retention': {'max_servers': 5}}),
            ('PUT', self.RULE, {'retention': {'max_servers': None}}),
            ('DELETE', self.RULE, None),
        ], self.changes())
        self.assertIn('a delete in this project is final', self.log.output)

    def test_set_nothing(self):
        self.assertIn(
            'Nothing to set', self.run_failing(retention.SetRetention, 'demo'))

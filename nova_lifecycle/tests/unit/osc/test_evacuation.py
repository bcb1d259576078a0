# SPDX-License-Identifier: Apache-2.0
"""The evacuation commands, for replies that are hard to stage."""

from nova_lifecycle.osc import evacuation
from nova_lifecycle.tests.unit.osc import base

JOBS = '/os-lifecycle/evacuations'
JOB = 'aaaaaaaa-0000-4000-8000-000000000000'
SERVER = 'bbbbbbbb-0000-4000-8000-000000000000'


def job(status, server_status, dry_run=False, **fields):
    return {'evacuation': {
        'id': JOB, 'host': 'host1', 'status': status, 'dry_run': dry_run,
        'servers': [{
            'id': SERVER, 'name': 'web', 'status': server_status,
            'destination': None, 'arrives_as': None, 'reason': None,
            'project_id': 'p1', 'priority': 7,
            'left_behind': server_status in ('skipped', 'failed'),
            **fields}]}}


class EvacuationTest(base.CommandTestCase):

    def setUp(self):
        super().setUp()
        self.reply('POST', JOBS, (202, job('running', 'pending')))

    def test_wait_tells_each_change_once(self):
        moving = job('running', 'moving', destination='host2')
        self.reply('GET', f'{JOBS}/{JOB}', moving, moving,
                   job('done', 'moved', destination='host2'))
        shown = self.run_json(
            evacuation.CreateEvacuation,
            f'host1 --wait --accept-disk-loss-for {SERVER.upper()}')
        self.assertEqual('moved', shown['servers'][0]['status'])
        self.assertEqual(
            [f"{SERVER} 'web': moving to host2",
             f'Evacuation {JOB} is running: 1 moving',
             f"{SERVER} 'web': moved to host2",
             f'Evacuation {JOB} is done: 1 moved'],
            self.app.stderr.getvalue().splitlines())
        self.assertEqual(
            [SERVER], self.changes()[0][2]['evacuation']['accept_disk_loss'])

    def test_wait_shows_the_job_and_fails_if_a_server_stays(self):
        for reply, words in (
            (job('incomplete', 'skipped', reason='Why'), '1 of 1 servers'),
            (job('waiting', 'waiting', reason='Why'), 'Timed out'),
        ):
            self.reply('GET', f'{JOBS}/{JOB}', reply)
            self.assertIn(words, self.run_failing(
                evacuation.CreateEvacuation, 'host1 --wait --timeout 0'))
            self.assertIn('Why', self.app.stdout.getvalue())

    def test_each_server_has_a_row_and_the_trash_is_marked(self):
        reply = job('done', 'pending', True, trashed=False)
        servers = reply['evacuation']['servers']
        servers.append({**servers[0], 'name': 'old', 'project_id': 'p2',
                        'priority': 0, 'trashed': True})
        self.reply('POST', JOBS, reply)
        for columns in ('', '-c servers'):
            shown = self.run_command(
                evacuation.CreateEvacuation, f'host1 --dry-run {columns}')
            self.assertEqual(not columns, '2 pending' in shown)
            self.assertEqual(
                [['web', 'demo', '7', ''], ['old', 'p2', '0', 'yes']],
                [[cell.strip() for cell in line.split('|')[2:6]]
                 for line in shown.splitlines() if SERVER in line])
        self.assertEqual(servers, self.run_json(
            evacuation.CreateEvacuation, 'host1 --dry-run')['servers'])

    def test_owners_name_cannot_write_to_the_terminal(self):
        self.reply('POST', JOBS, job('done', 'pending', True, name='\x1b[2J'))
        self.assertNotIn('\x1b', self.run_command(
            evacuation.CreateEvacuation, 'host1 --dry-run --wait'))

    def test_cancel_by_host(self):
        self.reply('GET', JOBS, {'evacuations': []})
        self.assertIn(
            'neither', self.run_failing(evacuation.CancelEvacuation, 'host1'))
        self.reply('GET', f'{JOBS}?host=host1',
                   {'evacuations': [job('running', 'moving')['evacuation']]})
        self.reply('DELETE', f'{JOBS}/{JOB}', 202)
        self.reply('GET', f'{JOBS}/{JOB}',
                   job('cancelled', 'moving'), job('cancelled', 'moved'))
        self.run_command(evacuation.CancelEvacuation, 'host1 --wait')
        self.assertEqual([('DELETE', f'{JOBS}/{JOB}', None)], self.changes())
        self.assertIn('1 moved', self.app.stderr.getvalue())

    def test_list_warns_of_the_brake(self):
        self.reply('GET', JOBS, {
            'evacuations': [job('done', 'moved')['evacuation']],
            'held_hosts': [{'host': 'host2', 'reason': 'Too many.'}]})
        (row,) = self.run_json(evacuation.ListEvacuation)
        self.assertEqual('1 moved', row['Servers'])
        self.assertIn('host2 is held back: Too many.', self.log.output)

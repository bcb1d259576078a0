# SPDX-License-Identifier: Apache-2.0
"""``openstack server orphan ...``, against canned replies."""

from nova_lifecycle.osc import orphans
from nova_lifecycle.tests.unit.osc import base

ORPHANS = '/os-lifecycle/orphans'
SCANS = '/os-lifecycle/orphan-scans'
IDS = [f'0000000{n}-0000-4000-8000-000000000000' for n in range(3)]


def finding(server_id, status='found', **fields):
    return {'server_id': server_id, 'name': 'web', 'status': status,
            'reachable': False, 'note': None, 'holds': {'vcpus': 2}, **fields}


def scan(status='running', **fields):
    return {'orphan_scan': {
        'id': 'one', 'status': status, 'phase': 'checking_owners',
        'owners': 10, 'owners_checked': 0, 'servers': 50,
        'unavailable_cells': [], **fields}}


class ScanTest(base.CommandTestCase):

    def setUp(self):
        super().setUp()
        self.reply('POST', SCANS, (202, scan()))

    def test_progress_goes_to_standard_error(self):
        self.reply(
            'GET', f'{SCANS}/one', scan(owners_checked=4),
            scan(owners_checked=4),
            scan('done', owners_checked=10, unavailable_cells=['cell2']))
        shown = self.run_json(orphans.ScanOrphan, '--accept-vanished 9')
        self.assertEqual('done', shown['status'])
        self.assertEqual(
            [('POST', SCANS,
              {'orphan_scan': {'dry_run': False, 'accept_vanished': 9}})],
            self.changes())
        self.assertEqual(1, self.app.stderr.getvalue().count('4 of 10 owners'))
        self.assertIn('cell2', self.log.output)

    def test_a_failed_scan_fails_the_command(self):
        self.reply('GET', f'{SCANS}/one', scan('failed', error='HTTP 403'))
        self.assertIn('HTTP 403', self.run_failing(orphans.ScanOrphan))

    def test_no_wait_and_following_a_scan(self):
        queued = self.run_json(orphans.ScanOrphan, '--no-wait')
        self.assertEqual('running', queued['status'])
        self.reply('GET', SCANS, {'orphan_scans': []},
                   {'orphan_scans': [scan()['orphan_scan']]})
        self.reply('GET', f'{SCANS}/one', scan('done'))
        self.assertIn(
            'no scan', self.run_failing(orphans.ScanOrphan, '--id latest'))
        self.assertEqual(
            'done', self.run_json(orphans.ScanOrphan, '--id latest')['status'])
        self.assertEqual(1, len(self.changes()))


class ActionTest(base.CommandTestCase):

    def setUp(self):
        super().setUp()
        self.reply('GET', ORPHANS, {'orphans': [
            finding(IDS[0], name='\x1b[2J'), finding(IDS[1], reachable=True),
            finding(IDS[2], 'trashed')]})
        for server_id in IDS:
            self.reply('GET', f'{ORPHANS}/{server_id}',
                       {'orphan': finding(server_id)})
            self.reply('POST', f'{ORPHANS}/{server_id}/action', (202, {
                'orphan': finding(server_id), 'warnings': ['Mind the key']}))

    def acted_on(self):
        return [path.split('/')[-2] for _method, path, _body in self.changes()]

    def test_one_server_needs_no_confirmation(self):
        self.assertIn(
            'was released', self.run_command(orphans.ReleaseOrphan, IDS[0]))
        self.assertEqual(IDS[:1], self.acted_on())
        self.assertIn('Mind the key', self.log.output)

    def test_a_bulk_change_needs_a_yes(self):
        for line in ('--user gone', ' '.join(IDS)):
            for answer in ('', '\n', 'no\n'):
                self.assertIn('Nothing was changed', self.run_failing(
                    orphans.QuarantineOrphan, line, answer))
        self.assertEqual([], self.changes())
        self.run_command(orphans.QuarantineOrphan, '--user gone', 'y\n')
        self.assertEqual(IDS[:2], self.acted_on())
        asked = self.app.stderr.getvalue()
        self.assertIn('others can reach it', asked)
        self.assertNotIn('\x1b', asked)

    def test_a_dry_run_asks_nothing(self):
        self.assertIn('would be quarantined', self.run_command(
            orphans.QuarantineOrphan, '--project gone --dry-run'))
        self.assertEqual(
            [{'quarantine': {'dry_run': True}}] * 2,
            [body for _method, _path, body in self.changes()])

    def test_one_refusal_does_not_stop_the_rest(self):
        self.reply('POST', f'{ORPHANS}/{IDS[0]}/action',
                   (409, {'conflictingRequest': {'message': 'vTPM'}}))
        self.assertIn('1 of 2', self.run_failing(
            orphans.QuarantineOrphan, '--user gone --yes'))
        self.assertEqual(IDS[:2], self.acted_on())

    def test_a_missing_or_empty_target_never_means_all(self):
        for line, cause in (
            ('--yes', 'Give either'), (f'{IDS[0]} --user x', 'Give either'),
            ('--user "" --yes', 'Give the name'), ('web', 'More than one'),
        ):
            self.assertIn(
                cause, self.run_failing(orphans.QuarantineOrphan, line))
        self.assertIn('no orphan that is quarantined', self.run_failing(
            orphans.ApproveOrphan, '--user gone --yes'))
        self.assertEqual([], self.changes())

    def test_show_tells_none_from_not_checked(self):
        self.reply('GET', f'{ORPHANS}/{IDS[0]}', {'orphan': finding(
            IDS[0], leftovers={
                'ports': {'status': 'checked', 'items': [],
                          'truncated': False},
                'volumes': {'status': 'not_checked', 'reason': 'Away'}})})
        shown = self.run_command(orphans.ShowOrphan, IDS[0])
        self.assertRegex(shown, r'leftover_ports +\| none')
        self.assertRegex(shown, r'leftover_volumes +\| not checked: Away')

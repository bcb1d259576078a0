# SPDX-License-Identifier: Apache-2.0
"""Many servers at once, and the options and warnings of a restore."""

import datetime

import fixtures

from nova_lifecycle.osc import client
from nova_lifecycle.osc import trash
from nova_lifecycle.osc import values
from nova_lifecycle.tests.unit.osc import base

TRASH = '/os-lifecycle/trash'
EVENTS = '/os-lifecycle/events'
A, B, C = (f'{x * 8}-0000-4000-8000-000000000000' for x in 'abc')


def entry(server_id, name, minutes_ago, **fields):
    at = datetime.datetime.now(datetime.UTC) - datetime.timedelta(
        minutes=minutes_ago)
    return {
        'id': server_id, 'name': name, 'deleted_at': values.format_moment(at),
        'deleted_by': 'u1', 'project_id': 'p1', 'attachments': 'keep',
        **fields}


class TrashTestCase(base.CommandTestCase):

    def setUp(self):
        super().setUp()
        self.reply('GET', '/servers', {'servers': []})
        self.fill(
            entry(A, 'web-1', 5), entry(B, 'web-2', 2, deleted_by='u2'),
            entry(C, 'db[1]', 60))

    def fill(self, *entries, **more):
        self.listing = self.reply('GET', TRASH, {'servers': entries, **more})
        for each in entries:
            self.reply('GET', f'{TRASH}/{each["id"]}', {'server': each})
            self.reply('POST', f'/servers/{each["id"]}/action', 202)

    def acted_on(self):
        return [path.split('/')[2] for _method, path, _body in self.changes()]


class FilterTest(TrashTestCase):

    def listed(self, line):
        return [row['ID'] for row in self.run_json(trash.ListTrash, line)]

    def test_filters_work_on_every_cloud(self):
        self.identity.find_user().id = 'u2'
        for version in ('1.0', '1.3'):
            self.use_cloud(version)
            for line, ids in {
                '--since 10m': [B, A],
                '--since 2000-01-01T00:00Z --before 3m': [A, C],
                '--deleted-by bob': [B],
                '--name "web-*"': [B, A],
                '--name "web-*" --before 3m': [A],
                '--name "db[1]"': [C],
                '--name "WEB*"': [],
                '--name web': [],
            }.items():
                self.assertEqual(ids, self.listed(line), line)

    def test_the_cloud_is_sent_only_the_filters_that_it_has(self):
        self.identity.find_user().id = 'u2'
        line = '--since 2h --before 1m --deleted-by bob --host h1 --name "w*"'
        self.listed(line)
        self.assertEqual(
            {'deleted_since', 'deleted_before', 'deleted_by', 'host'},
            set(self.listing.last_request.qs))
        self.use_cloud('1.2')
        self.listed(line)
        self.assertEqual({'host'}, set(self.listing.last_request.qs))

    def test_an_unknown_time_of_deletion_matches_no_time(self):
        self.fill(entry(A, 'web', 0, deleted_at=None))
        self.assertEqual([], self.listed('--before 1s'))
        self.assertEqual([], self.listed('--since 1w'))

    def test_limit_counts_what_matches(self):
        self.reply(
            'GET', TRASH,
            {'servers': [entry(C, 'db', 1)],
             'servers_links': [{'rel': 'next', 'href': f'/?marker={C}'}]},
            {'servers': [entry(A, 'web-1', 1), entry(B, 'web-2', 1)]})
        self.assertEqual([A], self.listed('--name "web*" --limit 1'))

    def test_times_the_wrong_way_round(self):
        self.assertIn('Give --since the earlier', self.run_failing(
            trash.ListTrash, '--since 1h --before 2h'))


class BulkTest(TrashTestCase):

    def test_asks_first_and_takes_the_latest_delete_first(self):
        self.run_command(
            trash.RestoreTrash, '--since 10m', base.Terminal('y\n'))
        self.assertEqual([B, A], self.acted_on())
        shown, progress = self.app.stderr.getvalue().split(
            'Restore 2 server(s)? [y/N] ')
        self.assertIn(f"{A} ('web-1'), deleted at", shown)
        self.assertEqual([
            f"[1/2] {B} ('web-2'): restore accepted",
            f"[2/2] {A} ('web-1'): restore accepted"], progress.splitlines())

    def test_any_other_answer_changes_nothing(self):
        for answer in ('n\n', '\n', ''):
            self.assertIn('Nothing was changed', self.run_failing(
                trash.PurgeTrash, '--since 10m', base.Terminal(answer)))
        self.assertIn('can not be undone', self.app.stderr.getvalue())
        self.assertEqual([], self.changes())

    def test_a_pipe_is_not_asked(self):
        self.assertIn('Pass --yes to purge the 2', self.run_failing(
            trash.PurgeTrash, '--since 10m', 'y\n'))
        self.assertEqual([], self.changes())

    def test_named_servers_need_no_answer_and_print_nothing(self):
        self.assertEqual('', self.run_command(trash.PurgeTrash, f'{A} {B}'))
        self.assertEqual('', self.app.stderr.getvalue())
        self.assertEqual([A, B], self.acted_on())

    def test_dry_run(self):
        self.fill(entry(A, 'web', 1, held=True))
        for line in ('--since 10m', A):
            self.assertIn(f"Would purge {A} ('web')", self.run_command(
                trash.PurgeTrash, f'{line} --dry-run --yes --wait'))
        self.assertIn(f'{A} is held', self.log.output)
        self.assertEqual([], self.changes())

    def test_one_refusal_does_not_stop_the_rest(self):
        self.reply('POST', f'/servers/{B}/action',
                   (409, {'conflictingRequest': {'message': 'It is held.'}}))
        self.reply('GET', f'{TRASH}/{A}', 404)
        self.reply('GET', f'/servers/{A}', 404)
        self.assertEqual('Failed to purge 1 of 2.', self.run_failing(
            trash.PurgeTrash, '--since 10m --yes --wait'))
        self.assertEqual([B, A], self.acted_on())
        self.assertIn('It is held.', self.log.output)
        self.assertIn("('web-1'): purged", self.app.stderr.getvalue())

    def test_no_match(self):
        self.assertIn('No server in the trash matches', self.run_failing(
            trash.RestoreTrash, '--name "x*" --yes'))
        self.assertEqual(
            '', self.run_command(trash.RestoreTrash, '--name "x*" --dry-run'))

    def test_a_cell_that_is_down_is_a_failure_after_the_rest(self):
        self.fill(entry(A, 'web', 1), unavailable_cells=['c2'])
        self.assertIn('More servers may match', self.run_failing(
            trash.RestoreTrash, '--since 10m --yes'))
        self.assertEqual([A], self.acted_on())

    def test_what_could_mean_two_things_is_refused(self):
        for command, line, error in (
            (trash.PurgeTrash, '--yes', 'Name the servers to purge'),
            (trash.PurgeTrash, '--all-projects -y', 'Name the servers to'),
            (trash.PurgeTrash, f'{A} --name x', '--name, not both'),
            (trash.PurgeTrash, '--project "" -y', 'Give the name'),
            (trash.PurgeTrash, '--deleted-by "" -y', 'Give the name'),
            (trash.RestoreTrash, f'{A} --since 1h', '--since, not both'),
            (trash.RestoreTrash, f'{A} {B} --name x', 'renames one server'),
        ):
            self.assertIn(error, self.run_failing(command, line))
        self.useFixture(fixtures.MonkeyPatch('sys.stderr', base.Terminal()))
        for option in ('--name', '--host', '--since', '--before'):
            self.assertRaises(
                SystemExit, self.run_command, trash.PurgeTrash,
                f'{option} "" --yes')
        self.assertEqual([], self.changes())


class RestoreTest(TrashTestCase):

    def test_stopped_and_renamed(self):
        self.run_command(trash.RestoreTrash, f'{A} --stopped --name "old-*"')
        self.assertEqual([('POST', f'/servers/{A}/action', {'restore': {
            'lifecycle:stopped': True, 'lifecycle:name': 'old-*'}})],
            self.changes())
        self.assertEqual(
            '1.7', self.http.last_request.headers[client.VERSION_HEADER])

    def test_an_older_cloud_has_no_options(self):
        self.use_cloud('1.2')
        for line in (f'{A} --stopped', f'{A} --name old'):
            self.assertIn(
                'needs nova-lifecycle API 1.3, and this cloud has 1.2',
                self.run_failing(trash.RestoreTrash, line))
        self.run_command(trash.RestoreTrash, '--name "db*" --yes')
        self.assertEqual(
            [('POST', f'/servers/{C}/action', {'restore': None})],
            self.changes())

    def test_live_namesake(self):
        self.fill(entry(A, 'a (1)', 1, project_id='p2'))
        live = self.reply('GET', '/servers', {'servers': [
            {'id': A, 'name': 'a (1)'}, {'id': B, 'name': 'a (1)'},
            {'id': C, 'name': 'a [1]'}]})
        self.run_command(trash.RestoreTrash, f'{A} --name other')
        self.assertEqual('', self.log.output)
        self.run_command(trash.RestoreTrash, A)
        self.assertIn(f"share the name 'a (1)' with {B}.", self.log.output)
        self.assertEqual(
            {'name': ['^a.+1.+$'], 'all_tenants': ['true'],
             'project_id': ['p2']}, live.last_request.qs)
        self.assertEqual([A, A], self.acted_on())

    def test_namesakes_in_the_selection_are_told_once(self):
        self.fill(entry(A, 'web', 1), entry(B, 'web', 2))
        self.run_command(
            trash.RestoreTrash, '--since 1h', base.Terminal('yes\n'))
        (warning,) = self.log.output.splitlines()
        self.assertIn(f"{B} will share the name 'web' with {A}.", warning)

    def test_says_what_this_restore_missed(self):
        self.fill(entry(A, 'web', 1, attachments='release'))
        event = {'id': 'e1', 'detail': {'missing': ['Volume \x1bv is gone.']}}
        self.reply('GET', EVENTS, {'events': []}, {'events': [event]})
        # The second finds only the event of the first.
        for _ in range(2):
            self.run_command(trash.RestoreTrash, A)
        self.assertEqual([
            f'Server {A} comes back stopped, since some of it is missing:',
            r'  Volume \x1bv is gone.'], self.log.output.splitlines())

    def test_wait_says_once_what_a_worker_found_missing(self):
        self.fill(entry(A, 'web', 1, attachments='release'))
        poll = self.reply('GET', f'{TRASH}/{A}', 404)
        self.reply('GET', f'/servers/{A}', {'server': {'status': 'SHUTOFF'}})
        none = {'events': []}
        one = {'events': [{'id': 'e1', 'detail': {'missing': ['No port.']}}]}
        for told, replies in enumerate(((none, none, one), (none, one)), 1):
            self.reply('GET', EVENTS, *replies)
            self.run_command(trash.RestoreTrash, 'web --wait')
            self.assertEqual(told, self.log.output.count('No port.'))
        self.assertEqual(
            '1.0', poll.last_request.headers[client.VERSION_HEADER])

    def test_dry_run_says_what_would_be_missing(self):
        self.fill(entry(A, 'web', 1, attachments='release', comes_back=[
            {'kind': 'port', 'id': 'p', 'available': True, 'reason': None},
            {'kind': 'volume', 'id': 'v', 'available': False,
             'reason': 'It is in use.'}]))
        self.run_command(trash.RestoreTrash, '--since 1h --dry-run')
        self.assertEqual(
            f'Server {A} would come back without its volume v (It is in '
            'use)\n', self.log.output)

    def test_advice_that_can_not_be_had_stops_nothing(self):
        self.fill(entry(A, 'web', 1, attachments='release'))
        self.reply('GET', '/servers', 500)
        self.reply('GET', EVENTS, 403)
        self.run_command(trash.RestoreTrash, A)
        self.assertEqual([A], self.acted_on())
        self.assertIn(
            'Could not learn whether everything came back', self.log.output)


class NamesTest(TrashTestCase):

    def test_names_stand_beside_ids(self):
        self.fill(entry(A, 'a', 1), entry(B, 'b', 2, project_id='p2'),
                  entry(C, 'c', 3, project_id='p2', deleted_by='u2'))
        keystone = self.http.get(
            f'{base.KEYSTONE}/projects/p2', json={'project': {'name': 'ops'}})
        rows = self.run_json(trash.ListTrash, '--long')
        self.assertEqual(
            [('demo', 'me'), ('ops', 'me'), ('ops', '')],
            [(row['Project Name'], row['Deleted By Name']) for row in rows])
        self.assertEqual(['Project ID', 'Project Name'], list(rows[0])[2:4])
        self.assertEqual(1, keystone.call_count)

    def test_formats_that_are_read_by_position_gain_no_column(self):
        heading = self.run_command(trash.ListTrash, '--long -f csv')
        for added in ('Project Name', 'Deleted By Name', 'Attachments'):
            self.assertNotIn(added, heading)
        self.assertEqual('demo\n' * 3, self.run_command(
            trash.ListTrash, '--long -f value -c project_name'))

    def test_keystone_that_is_away_is_asked_once(self):
        self.fill(entry(A, 'a', 1, project_id='p2', deleted_by='u2'))
        self.http.get(f'{base.KEYSTONE}/projects/p2', status_code=503)
        self.assertIn(A, self.run_command(trash.ListTrash, '--long'))
        self.assertEqual(1, self.keystone_calls())

    def test_many_projects_are_read_in_one_list(self):
        ids = [f'q{n}' for n in range(100)]
        self.fill(*(entry(A, 'a', 1, project_id=each) for each in ids))
        self.http.get(f'{base.KEYSTONE}/projects', json={
            'projects': [{'id': each, 'name': each.upper()} for each in ids]})
        names = self.run_command(trash.ListTrash, '--all-projects')
        self.assertIn('Q99', names)
        self.assertEqual(21, self.keystone_calls())

    def test_a_name_stays_text(self):
        name = 'caf\xe9\x1b]0;x\x07\n\u202e'
        self.manager.auth_ref.project_name = name
        for form in ('table', 'value'):
            self.assertIn('caf\xe9' r'\x1b]0;x\x07\n\u202e', self.run_command(
                trash.ListTrash, f'--long -c "Project Name" -f {form}'))
        self.assertEqual(
            name, self.run_json(trash.ListTrash, '--long')[0]['Project Name'])

    def keystone_calls(self):
        return sum(request.url.startswith(base.KEYSTONE)
                   for request in self.http.request_history)

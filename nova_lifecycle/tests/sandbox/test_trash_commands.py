# SPDX-License-Identifier: Apache-2.0
"""The trash through the real clients.

Each ``openstack`` command takes seconds to start, so the tests are few and
long. The unit tests cover the commands' other paths.
"""

import datetime

from nova_lifecycle.tests.sandbox import base


class TrashCommandsTest(base.SandboxTestCase):

    def trash(self, *args, cloud='demo'):
        return self.openstack('server', 'trash', *args, cloud=cloud)

    def trash_json(self, *args, cloud='demo'):
        return self.openstack_json('server', 'trash', *args, cloud=cloud)

    def stderr(self, *args, cloud='demo', status=0):
        done = self.run_openstack('server', *args, cloud=cloud)
        self.assertEqual(status, done.returncode, done.stdout + done.stderr)
        return done.stderr

    def refusal(self, *args, cloud='demo'):
        return self.stderr('trash', *args, cloud=cloud, status=1)

    def entry(self, server):
        """Wait for a deleted server to be in the trash."""
        return self.wait_until(
            lambda: self.admin.compute.get(
                f'/os-lifecycle/trash/{server.id}').json().get('server'),
            f'{server.id} to be in the trash')

    def create_port(self, connection, **attributes):
        port = connection.network.create_port(
            network_id=connection.network.find_network('private').id,
            name=self.unique_name('port'), **attributes)
        self.addCleanup(self.admin.network.delete_port, port)
        return port

    def test_member_deletes_reuses_the_name_and_restores(self):
        name = self.unique_name('caf\xe9 & co')
        first = self.create_server(name=name)
        self.openstack('server', 'delete', '--wait', name)

        second = self.create_server(name=name)
        self.assertEqual(second.id, self.demo.compute.find_server(name).id)
        self.demo.compute.delete_server(second)
        self.demo.compute.wait_for_delete(second, wait=30)

        self.assertEqual(
            {first.id, second.id},
            {row['ID'] for row in self.trash_json('list', '--name', name)})
        error = self.refusal('purge', name)
        self.assertIn(first.id, error)
        self.assertIn(second.id, error)

        self.trash('restore', '--wait', first.id)
        self.assertEqual('ACTIVE', self.demo.compute.get_server(first).status)
        before, after = self.boots(first)
        self.assertEqual(before.disk, after.disk)

        # The name now means the second in the trash, and the first outside.
        self.trash('purge', '--wait', name)
        self.assertEqual(
            404, self.admin.compute.get(f'/servers/{second.id}').status_code)
        self.assertEqual('ACTIVE', self.demo.compute.get_server(first).status)

    def test_admin_sets_retention_and_holds(self):
        rule = f'/os-lifecycle/retentions/{self.alt_demo.current_project_id}'
        self.addCleanup(self.admin.compute.delete, rule)
        self.trash(
            'retention', 'set', 'alt_demo', '--retention', '36h',
            cloud='admin')
        self.assertIn(
            {'Project ID': self.alt_demo.current_project_id,
             'Project Name': 'alt_demo', 'Retention': '1d12h',
             'Seconds': 129600, 'Max Servers': None, 'Attachments': 'keep'},
            self.trash_json('retention', 'list', cloud='admin'))

        server = self.create_server(self.alt_demo)
        self.alt_demo.compute.delete_server(server)
        self.wait_for_status(server, 'SOFT_DELETED')
        self.trash(
            'set', '--all-projects', server.name, '--hold', '--purge-in', '7d',
            cloud='admin')

        entry = self.trash_json('show', server.name, cloud='alt_demo')
        parse = datetime.datetime.fromisoformat
        kept = parse(entry['purge_at']) - parse(entry['deleted_at'])
        self.assertEqual((True, 7), (entry['held'], kept.days))
        self.assertIn(
            'HTTP 409', self.refusal('purge', server.id, cloud='alt_demo'))
        (usage,) = self.trash_json(
            'usage', '--project', 'alt_demo', '--by', 'project', cloud='admin')
        self.assertEqual((1, 128), (usage['Servers'], usage['RAM MB']))

    def test_member_undoes_the_deletes_of_a_script(self):
        prefix = self.unique_name()
        first, second = (
            self.create_server(name=f'{prefix}-{n}') for n in (1, 2))
        notice = self.stderr(
            'delete', first.name, 'no-such-server', second.id, status=1)
        for server in (first, second):
            self.assertIn(
                f'until {self.entry(server)["purge_at"]}. To undo the delete: '
                f'openstack server trash restore {server.id}', notice)
        namesake = self.create_server(name=first.name)

        filters = (
            '--since', '1h', '--deleted-by', 'demo', '--name', f'{prefix}-*')
        self.assertIn(
            'Pass --yes to purge the 2 ', self.refusal('purge', *filters))
        progress = self.stderr(
            'trash', 'restore', *filters, '--stopped', '--yes', '--wait')
        self.assertIn('[2/2]', progress)
        self.assertIn(f"'{first.name}' with {namesake.id}", progress)
        for server in (first, second):
            self.assertEqual(
                'SHUTOFF', self.demo.compute.get_server(server).status)

        events = self.openstack_json(
            'lifecycle', 'event', 'list', '--server', second.name)
        self.assertEqual(
            [('trash.restored', 'demo'), ('trash.trashed', 'demo')],
            [(each['Action'], each['User Name']) for each in events])

    def test_member_moves_the_deadline_and_frees_a_port(self):
        port = self.create_port(self.demo)
        server = self.create_server(networks=[{'port': port.id}])
        self.demo.compute.delete_server(server)
        before = self.entry(server)['purge_at']

        self.assertEqual(
            '1d', self.trash_json('retention', 'show')['retention'])
        self.assertIn(
            'HTTP 403', self.refusal('set', server.name, '--purge-in', '2d'))
        self.trash('set', server.name, '--purge-in', '1h')
        self.assertLess(self.entry(server)['purge_at'], before)

        self.trash('detach', server.name, '--port', port.name, '--wait')
        self.assertEqual('', self.demo.network.get_port(port).device_id)

    def test_restore_says_what_was_taken_since_the_release(self):
        rule = f'/os-lifecycle/retentions/{self.alt_demo.current_project_id}'
        self.addCleanup(self.admin.compute.delete, rule)
        self.trash('retention', 'set', 'alt_demo', '--attachments', 'release',
                   cloud='admin')
        port = self.create_port(self.alt_demo)
        networks = [{'port': port.id}]
        server = self.create_server(
            self.alt_demo, networks=networks, tags=['blue'])
        self.assertIn(server.id, self.stderr(
            'delete', '--wait', server.name, cloud='alt_demo'))
        self.entry(server)
        self.create_server(self.alt_demo, networks=networks)

        shown = self.trash_json('show', server.id, cloud='admin')
        self.assertEqual(
            ['tiny', 'tiny', ['blue'], [port.fixed_ips[0]['ip_address']],
             'alt_demo', 'alt_demo'],
            [shown[key] for key in (
                'flavor', 'image_name', 'tags', 'addresses', 'project_name',
                'deleted_by_name')])
        self.assertIn(
            ('port', port.id, False),
            [(part['kind'], part['id'], part['available'])
             for part in shown['comes_back']])

        self.assertIn(port.id, self.stderr(
            'trash', 'restore', server.name, '--name', 'old', '--wait',
            cloud='alt_demo'))
        restored = self.alt_demo.compute.get_server(server)
        self.assertEqual(('old', 'SHUTOFF'), (restored.name, restored.status))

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

    def refusal(self, *args, cloud='demo'):
        done = self.run_openstack('server', 'trash', *args, cloud=cloud)
        self.assertEqual(1, done.returncode, done.stdout)
        return done.stderr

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
             'Retention': '1d12h', 'Seconds': 129600, 'Max Servers': None},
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

# SPDX-License-Identifier: Apache-2.0
"""Servers of deleted owners, against the real Keystone."""

import configparser
import subprocess

from nova_lifecycle.tests.sandbox import base

ORPHANS = '/os-lifecycle/orphans'
SCANS = '/os-lifecycle/orphan-scans'
PASSWORD = 'not-a-secret'


class OrphanTestCase(base.SandboxTestCase):

    def setUp(self):
        super().setUp()
        self.identity = self.admin.identity
        self.role = self.identity.find_role('member')

    def new_project(self, **attributes):
        project = self.identity.create_project(
            **{'name': self.unique_name(), 'domain_id': 'default',
               **attributes})
        self.addCleanup(self.identity.delete_project, project)
        return project

    def new_user(self, project=None, domain_id='default'):
        user = self.identity.create_user(
            name=self.unique_name(), password=PASSWORD, domain_id=domain_id)
        self.addCleanup(self.identity.delete_user, user)
        if project:
            self.identity.assign_project_role_to_user(project, user, self.role)
        return user

    def log_in(self, user, project):
        return self.connect(
            'demo', username=user.name, password=PASSWORD,
            user_domain_id=user.domain_id, project_id=project.id)

    def owned_server(self):
        project = self.new_project()
        user = self.new_user(project)
        return project, user, self.create_server(self.log_in(user, project))

    def keystone_manage(self, *args):
        subprocess.run(
            [base.SCRIPTS / 'keystone-manage', '--config-file',
             self.sandbox.paths.conf('keystone'), *args],
            check=True, capture_output=True)

    def restart_keystone(self, config_text):
        self.sandbox.paths.conf('keystone').write_text(config_text)
        self.sandbox.kill_service('keystone')
        self.sandbox.start_service('keystone')

    def call(self, method, path, body=None):
        reply = self.admin.compute.request(path, method, json=body)
        self.assertTrue(reply.ok, reply.text)
        return reply.json()

    def scan(self, status='done'):
        scan = self.call('POST', SCANS)['orphan_scan']

        def ended():
            now = self.call('GET', f'{SCANS}/{scan["id"]}')['orphan_scan']
            return now['status'] != 'running' and now

        scan = self.wait_until(ended, 'the scan')
        self.assertEqual(status, scan['status'], scan)
        return scan

    def finding(self, server):
        return {each['server_id']: each for each in
                self.call('GET', ORPHANS)['orphans']}.get(server.id)

    def order(self, server, action, body=None):
        return self.call(
            'POST', f'{ORPHANS}/{server.id}/action', {action: body})

    def orphan_command(self, *args):
        return self.openstack('server', 'orphan', *args, cloud='admin')

    def orphan_json(self, *args):
        return self.openstack_json('server', 'orphan', *args, cloud='admin')


class DeletedOwnerTest(OrphanTestCase):

    def test_a_deleted_users_server_goes_to_a_teammate(self):
        project = self.new_project()
        user, heir = self.new_user(project), self.new_user(project)
        connection = self.log_in(user, project)
        connection.compute.post('/os-keypairs', microversion='2.1', json={
            'keypair': {'name': 'laptop'}})
        server = self.create_server(connection, key_name='laptop')
        self.identity.update_user(user, is_enabled=False)
        self.scan()
        self.assertIsNone(self.finding(server))

        self.identity.delete_user(user)
        self.assertIn(user.id, self.orphan_json('scan')['vanished_users'])
        shown = self.orphan_json('show', server.name)
        self.assertEqual(
            ('user_deleted', True, 'laptop'),
            (shown['reason'], shown['reachable'],
             shown['leftover_key_pairs']['items'][0]['name']))

        self.order(server, 'quarantine')
        done = self.run_openstack(
            'server', 'orphan', 'reassign', '--user', user.id, '--to-user',
            heir.name, cloud='admin', stdin='y\n')
        self.assertEqual(0, done.returncode, done.stderr)
        self.assertIn('SSH key "laptop"', done.stderr)
        self.wait_until(lambda: len(self.boots(server)) == 2)
        server = self.wait_for_status(server, 'ACTIVE')
        consumer = self.admin.placement.get(
            f'/allocations/{server.id}', microversion='1.38').json()
        self.assertEqual(
            (heir.id, heir.id, False, None),
            (server.user_id, consumer['user_id'], server.is_locked,
             self.finding(server)))

    def test_reach_through_a_group_and_by_inheritance(self):
        parent = self.new_project()
        project = self.new_project(parent_id=parent.id)
        user, other = self.new_user(project), self.new_user()
        server = self.create_server(self.log_in(user, project))
        self.identity.delete_user(user)

        def reachable():
            self.scan()
            return self.finding(server)['reachable']

        self.assertFalse(reachable())
        group = self.identity.create_group(
            name=self.unique_name(), domain_id='default')
        self.addCleanup(self.identity.delete_group, group)
        self.identity.assign_project_role_to_group(project, group, self.role)
        self.assertFalse(reachable())
        self.identity.add_user_to_group(other, group)
        self.assertTrue(reachable())
        self.identity.delete_group(group)
        self.identity.assign_project_role_to_user(
            parent, other, self.role, inherited=True)
        self.assertTrue(reachable())
        self.identity.update_user(other, is_enabled=False)
        self.assertFalse(reachable())

    def test_a_deleted_project_is_re_created_under_its_id(self):
        project, user, server = self.owned_server()
        connection = self.log_in(user, project)
        network = connection.network.create_network(name='left')
        self.addCleanup(self.admin.network.delete_network, network)
        image = connection.image.post('/images', json={'os_hidden': True})
        self.addCleanup(self.admin.image.delete_image, image.json()['id'])
        self.identity.delete_project(project)
        self.scan()
        self.assertEqual('project_deleted', self.finding(server)['reason'])

        shown = self.orphan_json('show', '--project', project.id)
        self.assertEqual(
            ([server.id], [network.id], [image.json()['id']], [server.id]),
            (shown['servers'],
             [each['id'] for each in shown['leftover_networks']['items']],
             [each['id'] for each in shown['leftover_images']['items']],
             [each['device_id'] for each in shown['leftover_ports']['items']]))
        self.assertEqual(
            'checked' if self.sandbox.paths.load().full else 'not_checked',
            shown['leftover_volumes']['status'])

        self.orphan_command('quarantine', '--project', project.id, '--yes')
        self.assertTrue(self.wait_for_status(server, 'SHUTOFF').is_locked)
        self.keystone_manage(
            'project_setup', '--project-id', project.id,
            '--project-name', project.name)
        self.identity.assign_project_role_to_user(project, user, self.role)
        self.orphan_command('release', server.id)
        self.assertFalse(self.wait_for_status(server, 'ACTIVE').is_locked)
        self.assertIsNone(self.finding(server))
        self.log_in(user, project).compute.stop_server(server.id)
        self.wait_for_status(server, 'SHUTOFF')

    def test_a_re_created_user_lifts_the_quarantine_at_the_next_scan(self):
        _project, user, server = self.owned_server()
        self.identity.delete_user(user)
        self.scan()
        self.order(server, 'quarantine')
        self.wait_for_status(server, 'SHUTOFF')
        self.keystone_manage(
            'user_setup', '--user-id', user.id, '--username', user.name,
            '--user-password-plain', PASSWORD)
        self.scan()
        self.assertIsNone(self.finding(server))
        self.assertFalse(self.wait_for_status(server, 'ACTIVE').is_locked)

    def test_a_deleted_domain_through_the_trash_and_back(self):
        domain = self.identity.create_domain(name=self.unique_name())
        project = self.new_project(domain_id=domain.id)
        user = self.new_user(project, domain.id)
        server = self.create_server(self.log_in(user, project))
        (first_boot,) = self.boots(server)
        self.identity.update_domain(domain, is_enabled=False)
        self.scan()
        self.assertIsNone(self.finding(server))

        self.identity.delete_domain(domain)
        self.scan()
        (listed,) = self.orphan_json('list', '--long', '--user', user.id)
        self.assertEqual(
            (server.id, 'project_deleted', False, 1),
            (listed['ID'], listed['Reason'], listed['Reachable'],
             listed['VCPUs']))
        self.order(server, 'quarantine')
        self.assertIn(
            'goes to the trash at', self.orphan_command('approve', server.id))
        self.wait_until(lambda: self.finding(server)['status'] == 'trashed')
        self.wait_for_status(server, 'SOFT_DELETED')

        self.admin.compute.restore_server(server.id)
        self.wait_until(lambda: self.finding(server)['status'] == 'found')
        self.admin.compute.start_server(server.id)
        self.wait_for_status(server, 'ACTIVE')
        self.assertEqual(first_boot.disk, self.boots(server)[-1].disk)


class KeystoneTest(OrphanTestCase):

    def test_refusing_slow_and_down(self):
        _project, user, server = self.owned_server()
        self.identity.delete_user(user)

        policy = self.sandbox.paths.etc / 'policy.yaml'
        self.addCleanup(policy.write_text, '{}')
        policy.write_text('"identity:get_user": "!"')
        self.assertIn('HTTP 403', self.scan('failed')['error'])
        policy.write_text('{}')

        # Nova's API still knows our token, so it needs no Keystone.
        self.pause_service('keystone')
        self.assertIn('timed out', self.scan('failed')['error'])
        self.sandbox.resume_service('keystone')
        self.stop_service('keystone')
        self.assertIn('could not be reached', self.scan('failed')['error'])
        self.assertIsNone(self.finding(server))

        self.sandbox.start_service('keystone')
        self.scan()
        self.assertEqual('found', self.finding(server)['status'])

    def test_its_notification_starts_a_scan(self):
        nova = configparser.RawConfigParser()
        nova.read(self.sandbox.paths.conf('nova'))
        quiet = self.sandbox.paths.conf('keystone').read_text()
        self.addCleanup(self.restart_keystone, quiet)
        self.restart_keystone(
            f'{quiet}\n[oslo_messaging_notifications]\ndriver = messagingv2\n'
            f'transport_url = {nova["DEFAULT"]["transport_url"]}\n'
            .replace('driver = noop\n', ''))
        _project, user, server = self.owned_server()
        self.identity.delete_user(user)
        self.wait_until(lambda: self.finding(server), 'a finding')
        latest = self.call('GET', SCANS)['orphan_scans'][0]
        self.assertEqual('notification', latest['origin'])

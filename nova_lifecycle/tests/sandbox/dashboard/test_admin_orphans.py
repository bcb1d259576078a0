# SPDX-License-Identifier: Apache-2.0
"""Orphaned servers, deleted projects and transfers."""

from nova_lifecycle.tests.sandbox.dashboard import admin
from nova_lifecycle.tests.sandbox.dashboard import base
from nova_lifecycle.tests.sandbox.dashboard import crowd
from nova_lifecycle_sandbox import provision


class OrphanTestCase(admin.AdminTestCase):

    def setUp(self):
        super().setUp()
        self.identity = self.admin.identity
        self.heir = self.unique_name('heir')
        self.heirs_project = provision.account(
            self.sandbox.client(), self.sandbox.paths.load(), self.heir,
            ['member'])

    def lose_user(self):
        self.identity.delete_user(self.member.current_user_id)

    def lose_project(self):
        self.identity.delete_project(self.project_id)

    def scan(self, tab, row_id):
        self.open(f'{tab}/')
        self.browser.table_action('Scan Now')
        self.press('Scan')
        self.row_text(row_id, 'Found')
        self.browser.wait_for('The last scan ended', admin.SUMMARY)

    def owner_of(self, server):
        now = self.admin.compute.get_server(server.id)
        return now.project_id, self.identity.get_user(now.user_id).name


class ServersTest(OrphanTestCase):

    def test_quarantine_release_and_approve(self):
        browser = self.browser
        first, second = (self.create_server(name=name)
                         for name in (base.LONG_NAME, 'second'))
        self.lose_user()
        self.scan('orphans', first.id)
        self.assertIn('User deleted', self.row_text(first.id, base.LONG_NAME))

        browser.select(first.id, second.id)
        browser.table_action('Approve for the Trash')
        browser.dialog('Quarantine it before you approve it.')
        browser.find(admin.SUBMIT, 'Dry Run')
        self.look('approve-refused')
        browser.cancel()
        browser.table_action('Quarantine Instances')
        self.assertEqual(2, browser.dialog('Would').count('Would succeed'))
        self.wait_for_status(first, 'ACTIVE')
        self.press('Quarantine Instances')
        self.row_text(first.id, 'Quarantined')
        for server in (first, second):
            self.assertTrue(self.wait_for_status(server, 'SHUTOFF').is_locked)
        browser.wait_until_gone('[data-changing]')
        self.look('orphans')

        browser.click(f'{browser.row(first.id)} a')
        browser.wait_for('IST, by admin', admin.SUMMARY)
        self.look('orphan')
        self.header_action('Release Instance')
        self.press('Release Instance')
        browser.message('Released:')
        self.wait_for_status(first, 'ACTIVE')

        self.open('orphans/')
        browser.row_action(second.id, 'Approve for the Trash')
        browser.dialog('Goes to the trash:')
        self.press('Approve for the Trash')
        browser.message('Approved for the trash: second')
        with self.without_a_reload():
            browser.select(first.id)
            self.row_text(second.id, 'In the Trash')
        self.assertTrue(browser.all(f'{browser.row(first.id)} :checked'))
        self.wait_for_status(second, 'SOFT_DELETED')

    def test_reassign(self):
        browser = self.browser
        server = self.create_server()
        self.lose_user()
        self.scan('orphans', server.id)
        browser.row_action(server.id, 'Reassign Instance')
        browser.fill(user_id=self.heir)
        self.press('Dry Run')
        browser.dialog('has no role in project')
        provision.grant(
            self.sandbox.client(), self.heir, self.project_id, 'member')
        self.press('Dry Run')
        browser.dialog('Would succeed')
        self.look('reassign')
        self.press('Reassign Instance')
        browser.message("The old owner's SSH key")
        self.assertEqual((self.project_id, self.heir), self.owner_of(server))

    def test_transfer(self):
        browser = self.browser
        servers = [self.create_server() for _ in range(2)]
        self.lose_user()
        self.scan('orphans', servers[0].id)
        browser.select(*(server.id for server in servers))
        browser.table_action('Transfer Instances')
        browser.fill(project_id=self.heir, user_id='demo')
        self.press('Dry Run')
        browser.dialog('no role')
        browser.fill(user_id=self.heir)
        self.press('Dry Run')
        browser.dialog('Changes:')
        self.look('transfer-dialog')
        self.press('Transfer Instances')
        browser.wait_for('Transfer of 2 instances')
        with self.without_a_reload():
            browser.wait_for('Status Done', admin.SUMMARY)
        self.look('transfer')
        for server in servers:
            self.assertEqual(
                (self.heirs_project, self.heir), self.owner_of(server))

        transfer_id = browser.driver.current_url.split('/')[-2]
        self.open('transfers/')
        self.row_text(transfer_id, f'{self.project} {self.heir} {self.heir}')
        self.look('transfers')
        there = self.others('transfers', 'transfers')
        self.assert_scales('transfers/', 'transfers', lambda count: self.rows(
            'transfers', 'id', {'id': transfer_id}, count - there))

    def test_call_off_a_transfer(self):
        browser = self.browser
        server = self.create_server()
        self.pause_service(server.compute_host)  # So its stop takes long.
        transfer = self.lifecycle('POST', f'/servers/{server.id}/action', {
            'transfer': {'project_id': self.heirs_project,
                         'user_id': self.identity.find_user(self.heir).id}})
        self.open(f'transfers/{transfer["transfer"]["id"]}/')
        self.header_action('Call Off Transfer')

        def called_off():  # It is refused while a conductor looks at it.
            self.press('Call Off Transfer')
            return 'at work' not in browser.text('#lifecycle_dialog')

        self.wait_until(called_off)
        browser.message('being undone')
        self.sandbox.resume_service(server.compute_host)
        browser.wait_for('Status Undone', admin.SUMMARY)
        self.assertEqual(
            (self.project_id, self.project), self.owner_of(server))

    def test_a_scan_that_the_brake_stops(self):
        browser = self.browser
        for _ in range(6):
            name = self.unique_name()
            self.identity.create_user(
                name=name, password=self.sandbox.paths.load().password)
            provision.grant(
                self.sandbox.client(), name, self.project_id, 'member')
            user = self.connect(
                'demo', username=name, project_name=self.project)
            server = self.create_server(user)
            self.identity.delete_user(user.current_user_id)
        self.open('orphans/')
        browser.table_action('Scan Now')
        self.press('Scan')
        browser.wait_for('Too many owners have vanished', admin.SUMMARY)
        browser.table_action('Scan Now')
        browser.dialog(server.user_id)
        self.look('scan-braked')
        browser.fill(accept_vanished='6')
        self.press('Scan')
        self.row_text(server.id, 'Found')

    def test_a_thousand(self):
        server = self.offload(self.create_server())
        self.lose_user()
        self.scan('orphans', server.id)
        there = self.others('orphans', 'orphans')
        # A finding whose server does not exist would be cleared.
        self.useFixture(crowd.Copies(self.sandbox, server, 1000))
        self.assert_scales('orphans/', 'orphans', lambda count: self.rows(
            'orphans', 'server_id', {'server_id': server.id}, count - there,
            due_at='NULL'))


class ProjectsTest(OrphanTestCase):

    def setUp(self):
        super().setUp()
        self.server = self.create_server(name=base.LONG_NAME)
        self.lose_project()
        self.scan('projects', self.project_id)

    def found(self):
        return self.lifecycle(
            'GET', f'/orphan-projects/{self.project_id}')['orphan_project']

    def status(self):
        return self.found()['status']

    def test_plan_approve_release_and_purge(self):
        browser = self.browser
        self.row_text(self.project_id, base.LONG_NAME)
        self.look('projects')
        browser.row_action(self.project_id, 'View Plan')
        self.row_text(f'server-{self.server.id}', 'To be deleted')
        self.look('project')

        self.header_action('Approve Purge')
        browser.fill(grace_period='1d')
        self.press('Dry Run')
        browser.dialog(base.LONG_NAME)
        self.look('approve-project')
        # What the dialog did not show is not approved.
        network = self.admin.network.create_network(
            name='made-since', project_id=self.project_id)
        self.addCleanup(self.admin.network.delete_network, network)
        self.lifecycle('POST', '/orphan-scans', {'orphan_scan': {}})
        self.wait_until(lambda: 'network' in self.found()['counts'])
        self.press('Approve Purge')
        self.assertIn('made-since', browser.dialog('is no longer the one'))
        self.assertEqual('found', self.status())
        self.press('Approve Purge')
        browser.wait_for('The purge begins:', admin.SUMMARY)
        self.wait_for_status(self.server, 'SHUTOFF')

        self.header_action('Release Project')
        self.press('Release Project')
        browser.wait_for('Status Found', admin.SUMMARY)
        browser.wait_until_gone('[data-changing]')
        self.wait_for_status(self.server, 'ACTIVE')

        self.header_action('Approve Purge')
        browser.fill(grace_period='1d')
        self.press('Dry Run')
        self.press('Approve Purge')
        browser.wait_for('Status Approved', admin.SUMMARY)
        self.header_action('Shorten the Wait')
        browser.fill(grace_period='0', trash_retention='1s')
        self.press('Dry Run')
        self.press('Shorten the Wait')
        browser.message('Shortened the wait')
        with self.without_a_reload():
            self.wait_until(lambda: self.status() == 'purged')
            browser.wait_for('Status Purged', admin.SUMMARY)
        self.look('project-purged')
        self.wait_until_gone(self.server.id)
        self.assertIsNone(self.admin.network.find_network(network.id))

    def test_transfer(self):
        browser = self.browser
        browser.row_action(self.project_id, 'View Plan')
        self.header_action('Transfer Project')
        browser.fill(project_id=self.heir, user_id=self.heir)
        self.press('Dry Run')
        browser.dialog('To be moved:')
        self.look('transfer-project')
        self.press('Transfer Project')
        browser.message('Transferring')
        browser.wait_until_gone('[data-changing]')
        self.look('project-transferred')
        self.assertEqual(
            (self.heirs_project, self.heir), self.owner_of(self.server))

    def test_a_thousand(self):
        path = f'/orphan-projects/{self.project_id}'
        there = self.others('orphan-projects', 'orphan_projects')
        self.assert_scales('projects/', 'projects', lambda count: self.rows(
            'orphan_projects', 'id', {'id': self.project_id}, count - there,
            due_at='NULL'))
        # Once it is approved, the plan is read from the database.
        approved = self.lifecycle('POST', f'{path}/action', {
            'approve': {'grace_period': 86400}})
        there = len(approved['orphan_project']['resources'])
        self.addCleanup(
            self.lifecycle, 'POST', f'{path}/action', {'release': None})
        self.wait_for_status(self.server, 'SHUTOFF')
        self.assert_scales(
            f'projects/{self.project_id}/', 'project', lambda count: self.rows(
                'orphan_resources', 'id', {'id': self.server.id},
                count - there, kind="'volume'", fate="'keep'"))

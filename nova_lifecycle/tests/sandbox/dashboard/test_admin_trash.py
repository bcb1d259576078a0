# SPDX-License-Identifier: Apache-2.0
"""The trash of all projects, holds and retention rules."""

import datetime
import time

from nova_lifecycle.tests.sandbox.dashboard import admin
from nova_lifecycle.tests.sandbox.dashboard import base
from nova_lifecycle.tests.sandbox.dashboard import crowd


class TrashTest(admin.AdminTestCase):

    def entry(self, server):
        return self.lifecycle('GET', f'/trash/{server.id}')['server']

    def test_hold_deadline_restore_and_purge(self):
        browser = self.browser
        owner = admin.LONG_OWNER + self.project[-8:]
        first, second = (self.trash(self.create_server(name=name))
                         for name in (base.LONG_NAME, 'second'))
        self.admin.identity.update_project(self.project_id, name=owner)
        self.open('trash/')
        self.filter('project', owner)
        self.assertCountEqual([first.id, second.id], self.listed())
        self.assertIn(f'{owner} host', self.row_text(first.id, base.LONG_NAME))

        browser.select(first.id, second.id)
        browser.table_action('Hold Instances')
        browser.dialog('While an instance is held')
        self.look('hold')
        self.press('Hold Instances')
        self.row_text(first.id, 'Held by an administrator')
        self.assertTrue(self.entry(second)['held'])
        self.assertNotIn('Purge Instance', browser.actions(first.id))
        self.look('all-trash')

        browser.row_action(first.id, 'Move Deadline')
        browser.dialog('Asia/Kolkata')
        for wrong, reason in (('02/03/2031', 'Give the year first'),
                              ('2001-01-01', 'purge_at')):
            browser.fill(purge_at=wrong)
            self.press('Move Deadline')
            browser.dialog(reason)
        self.look('deadline')
        year = datetime.date.today().year + 2
        browser.fill(purge_at=f' {year}-01-31 18:00 ')
        self.press('Move Deadline')
        browser.message('Moved the deadline')
        self.assertEqual(
            f'{year}-01-31T12:30:00Z', self.entry(first)['purge_at'])

        browser.row_action(first.id, 'Lift Hold')
        self.assertNotIn('at once', browser.dialog('Without a hold'))
        self.press('Lift Hold')
        self.row_text(first.id, ' days')
        browser.row_action(first.id, 'Purge Instance')
        self.press('Purge Instance')
        self.wait_until_gone(first.id)

        browser.row_action(second.id, 'Restore Instance')
        self.press('Restore Instance')
        self.wait_for_status(second, 'ACTIVE')
        self.assertIn(admin.PANEL, browser.driver.current_url)

    def test_lifting_a_hold_past_the_deadline_warns(self):
        server = self.trash(self.create_server())
        soon = datetime.datetime.now(datetime.UTC) + datetime.timedelta(0, 5)
        self.lifecycle('PUT', f'/trash/{server.id}', {
            'server': {'held': True, 'purge_at': soon.isoformat()}})
        self.wait_until(lambda: time.time() > soon.timestamp() + 2)
        self.open('trash/')
        self.browser.row_action(server.id, 'Lift Hold')
        self.browser.dialog('would be purged at once')
        self.look('lift-hold')

    def test_a_thousand(self):
        server = self.trash(self.offload(self.create_server()))
        self.open('trash/')
        self.filter('project', self.project_id)
        self.assert_scales('trash/', 'all-trash', lambda count: crowd.Copies(
            self.sandbox, server, count - 1))


class RetentionTest(admin.AdminTestCase):

    def setUp(self):
        super().setUp()
        self.path = f'/retentions/{self.project_id}'
        self.addCleanup(self.admin.compute.delete, f'/os-lifecycle{self.path}')

    def rule(self):
        return self.lifecycle('GET', self.path)['retention']

    def test_create_edit_and_delete(self):
        browser = self.browser
        owner = admin.LONG_OWNER + self.project[-8:]
        self.admin.identity.update_project(self.project_id, name=owner)
        self.open('retention/')
        browser.wait_for('Kept For 1 day', admin.SUMMARY)
        browser.table_action('Create Rule')
        for project, seconds, reason in (
            (owner, '', 'Give at least one'),
            (owner, '1M', 'could be minutes or months'),
            ('no-such-project', '7d', 'no-such-project'),
        ):
            browser.fill(project=project, seconds=seconds)
            self.press('Create Rule')
            browser.dialog(reason)
        self.look('rule')
        browser.fill(project=f' {owner} ', seconds='1 week')
        self.press('Create Rule')
        self.row_text(self.project_id, f'{owner} 7 days No limit')
        self.look('rules')

        browser.row_action(self.project_id, 'Edit Rule')
        browser.fill(max_servers='5', attachments='release')
        self.press('Save')
        self.row_text(self.project_id, '7 days 5 Released at the delete')
        browser.row_action(self.project_id, 'Edit Rule')
        browser.fill(seconds='')
        self.press('Save')
        self.row_text(self.project_id, '1 day 5')

        browser.row_action(self.project_id, 'Delete Rule')
        browser.dialog(owner)
        self.press('Delete Rule')
        browser.message('Deleted the rule')
        self.assertTrue(self.rule()['default'])

    def test_a_value_left_alone_still_follows_the_default(self):
        self.lifecycle('PUT', self.path, {'retention': {'max_servers': 5}})
        self.open('retention/')
        self.browser.row_action(self.project_id, 'Edit Rule')
        self.browser.fill(max_servers='')
        self.press('Save')
        self.browser.message('Saved the rule')
        # Only a rule whose fields are all null is removed.
        self.assertTrue(self.rule()['default'])

    def test_a_name_in_two_domains_is_refused(self):
        identity = self.admin.identity
        domain = identity.create_domain(name=self.unique_name())
        self.addCleanup(identity.delete_domain, domain)
        self.addCleanup(identity.update_domain, domain, is_enabled=False)
        twin = identity.create_project(name=self.project, domain_id=domain.id)
        self.open('retention/')
        self.browser.table_action('Create Rule')
        self.browser.fill(project=self.project, seconds='0')
        self.press('Create Rule')
        self.assertIn(twin.id, self.browser.dialog('Several domains'))
        self.assertTrue(self.rule()['default'])

    def test_a_thousand(self):
        self.lifecycle('PUT', self.path, {'retention': {'max_servers': 5}})
        there = self.others('retentions', 'retentions')
        self.assert_scales('retention/', 'rules', lambda count: self.rows(
            'retentions', 'project_id', {'project_id': self.project_id},
            count - there))

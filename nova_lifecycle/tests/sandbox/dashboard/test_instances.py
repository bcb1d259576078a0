# SPDX-License-Identifier: Apache-2.0
"""Horizon's own Instances pages, with the plugin on."""

from nova_lifecycle.tests.sandbox.dashboard import base

OURS = {'Protect Instance', 'Unprotect Instance', 'Edit Schedule',
        'Edit Recovery', 'Offload Instance', 'Undo Rebuild'}


class InstancesTestCase(base.DashboardTestCase):

    def settings(self, server):
        return self.lifecycle('GET', f'/servers/{server.id}')['server']

    def open_tab(self, server, name):
        self.browser.open(f'{base.INSTANCES}{server.id}/')
        self.browser.click('.nav-tabs a', name)

    def press(self, label):
        self.browser.find('.tab-pane.active .btn', label)
        self.browser.dismiss_messages()
        self.browser.click('.tab-pane.active .btn', label)
        self.browser.dialog(label)

    def keep_for(self, seconds):
        self.lifecycle('PUT', f'/retentions/{self.project_id}',
                       {'retention': {'seconds': seconds}})


class DeleteTest(InstancesTestCase):

    def test_protection_and_a_delete_of_several(self):
        browser = self.browser
        db, web = (self.create_server(name=name) for name in ('db', 'web'))
        self.sign_in()
        browser.open(base.INSTANCES)
        browser.row_action(db.id, 'Protect Instance')
        browser.dialog('cannot be deleted or rebuilt')
        self.look('protect')
        browser.submit()
        browser.find(f'{browser.row(db.id)} .lifecycle-protected')
        self.assertNotIn('Protect Instance', browser.actions(db.id))
        self.assertNotIn('Unprotect Instance', browser.actions(web.id))
        browser.dismiss_messages()
        browser.click(f'{browser.row(db.id)} .dropdown-toggle')
        self.look('instances-menu')
        browser.press(browser.keys.ESCAPE)

        browser.select(db.id, web.id)
        browser.table_action('Delete Instances')
        self.assertRegex(
            browser.dialog(), r'undone until .* web .* is protected.* db')
        self.look('delete-mixed')
        browser.submit()
        self.assertRegex(browser.message('In the trash until'), 'UTC: web.')
        self.wait_for_status(db, 'ACTIVE')

        browser.row_action(db.id, 'Unprotect Instance')
        browser.submit()
        browser.message('No longer protected: db.')
        self.assertFalse(self.settings(db)['protected'])

    def test_a_delete_that_has_become_final_is_asked_again(self):
        browser = self.browser
        server = self.create_server()
        self.sign_in()
        browser.open(f'{base.INSTANCES}{server.id}/')
        browser.click('.detail-actions .dropdown-toggle')
        browser.click('.detail-actions button', 'Delete Instance')
        browser.dialog('can be undone until')
        self.keep_for(0)
        self.addCleanup(
            self.lifecycle, 'DELETE', f'/retentions/{self.project_id}')

        browser.submit()
        self.assertIn(
            'This cannot be undone.', browser.dialog('Nothing was deleted'))
        self.look('delete-final')
        self.wait_for_status(server, 'ACTIVE')
        browser.submit()

        self.assertNotIn('trash', browser.message('Scheduled deletion'))
        self.assertTrue(browser.driver.current_url.endswith(base.INSTANCES))
        self.wait_until_gone(server.id)

    def test_an_administrator_in_another_project(self):
        browser = self.browser
        server = self.offload(self.create_server())
        self.sign_in('admin')
        browser.open('admin/instances/')
        browser.row_action(server.id, 'Start Instance')
        browser.wait_for('Running', browser.row(server.id))
        self.assertTrue(OURS & set(browser.actions(server.id)))
        browser.open(f'admin/instances/{server.id}/detail')
        browser.click('.nav-tabs a', 'Audit Trail')
        self.assertIn(self.project, browser.wait_for('Offloaded', 'td'))
        self.look('admin-audit')

        browser.open('admin/instances/')
        # Its host hangs, so the row is still there after the delete.
        host = self.wait_for_status(server, 'ACTIVE').compute_host
        self.sandbox.pause_service(host)
        try:
            browser.row_action(server.id, 'Delete Instance')
            browser.dialog('can be undone until')
            browser.submit()
            browser.message('In the trash until')
            browser.find(browser.row(server.id))
        finally:
            self.sandbox.resume_service(host)
        browser.wait_until_gone(browser.row(server.id))

        browser.open(f'{base.TRASH}{server.id}/')
        browser.wait_for(host)
        browser.click('.detail-actions button', 'Restore Instance')
        browser.submit()
        self.wait_for_status(server, 'ACTIVE')


class StopTest(InstancesTestCase):

    def test_an_offload_names_its_loss_and_a_start_its_failure(self):
        browser = self.browser
        flavor = self.create_flavor(ephemeral=1)
        server = self.create_server(name=base.LONG_NAME, flavor=flavor)
        self.sign_in()
        browser.open(base.INSTANCES)
        browser.row_action(server.id, 'Shut Off Instance')
        browser.dialog('lose the data on its ephemeral disks')
        browser.choose('Frees the host')
        browser.submit()
        browser.dialog('Nothing was done.')
        self.look('stop-loss')
        self.wait_for_status(server, 'ACTIVE')
        browser.choose('Let an offload')
        browser.submit()
        browser.wait_for('Shelved Offloaded', browser.row(server.id))

        services = list(self.admin.compute.services(binary='nova-compute'))
        try:
            for service in services:
                self.admin.compute.disable_service(service)
            browser.row_action(server.id, 'Start Instance')
            browser.message('No valid host was found')
        finally:
            for service in services:
                self.admin.compute.enable_service(service)
        self.look('start-failed')
        self.open_tab(server, 'Lifecycle')
        self.assertIn('is offloaded', browser.wait_for('No valid host'))
        self.look('tab-offloaded')

        browser.open(base.INSTANCES)
        browser.row_action(server.id, 'Start Instance')
        browser.wait_for('Running', browser.row(server.id))
        self.assertNotIn('Error', browser.text('.messages'))

    def test_keep_the_host_then_offload_and_start_several(self):
        browser = self.browser
        stopped, shelved = self.create_server(), self.create_server()
        self.act(shelved, 'shelve')
        self.wait_for_status(shelved, 'SHELVED_OFFLOADED')
        self.sign_in()
        browser.open(base.INSTANCES)
        browser.select(stopped.id)
        browser.table_action('Shut Off Instances')
        browser.dialog('Here, that keeps the host.')
        self.look('stop')
        browser.choose('Keep the host')
        browser.submit()
        self.wait_for_status(stopped, 'SHUTOFF')

        browser.row_action(stopped.id, 'Offload Instance')
        browser.submit()
        self.wait_for_status(stopped, 'SHELVED_OFFLOADED')
        browser.open(base.INSTANCES)
        browser.select(stopped.id, shelved.id)
        browser.table_action('Start Instances')
        browser.message('Starting')
        for server in (stopped, shelved):
            self.wait_for_status(server, 'ACTIVE')


class SettingsTest(InstancesTestCase):

    def test_schedule_and_recovery(self):
        browser = self.browser
        server = self.create_server(name='gpu-box')
        self.sign_in(zone='Europe/Paris')
        self.open_tab(server, 'Audit Trail')
        browser.wait_for('Nothing has been recorded')
        self.open_tab(server, 'Lifecycle')
        browser.wait_for('No schedule.')
        self.look('tab-plain')

        self.press('Edit Schedule')
        browser.fill(stop='7pm')
        browser.submit()
        browser.dialog('24-hour clock')
        browser.fill(stop='61 19 * * *')
        browser.submit()
        self.assertIn('61', browser.text('.modal .alert-danger'))
        self.look('schedule-refused')
        browser.fill(stop=' 19:00 ', start='7:30')
        browser.choose('Fri')
        browser.submit()
        browser.wait_for('19:00 on Mon, Tue, Wed, Thu (Europe/Paris)')
        before = self.settings(server)
        self.assertEqual(
            {'stop': '0 19 * * mon,tue,wed,thu', 'timezone': 'Europe/Paris',
             'start': '30 7 * * mon,tue,wed,thu'}, before['schedule'])

        self.press('Skip Next Time')
        self.look('skip')
        browser.submit()
        self.assertEqual(before['schedule_status']['next'][1],
                         self.settings(server)['schedule_status']['next'][0])

        self.press('Edit Recovery')
        browser.choose('Leave it where it is')
        self.look('recovery')
        browser.submit()
        browser.wait_for('For those who run their own failover')
        self.assertEqual('manual', self.settings(server)['recovery'])
        self.look('tab-set')

        self.press('Edit Schedule')
        self.assertEqual(
            '07:30', browser.find('[name=start]').get_attribute('value'))
        browser.fill(stop='', start='')
        browser.submit()
        browser.wait_for('No schedule.')
        browser.dismiss_messages()
        browser.click('.nav-tabs a', 'Audit Trail')
        self.assertRegex(
            browser.wait_for('Schedule removed', '#lifecycle_events'),
            f'CES?T Recovery chosen {self.project} .* Schedule set')
        self.look('audit')

    def test_undo_a_rebuild(self):
        browser = self.browser
        server = self.create_server()
        (boot,) = self.boots(server)
        self.sign_in()
        browser.open(base.INSTANCES)
        browser.row_action(server.id, 'Undo Rebuild')
        browser.dialog('There is no rebuild to undo')
        self.assertEqual([], browser.all('#lifecycle_form [type=submit]'))
        self.act(server, 'rebuild', {'imageRef': server.image.id})
        self.wait_for_status(server, 'ACTIVE')
        self.assertNotEqual(boot.disk, self.boots(server)[-1].disk)

        self.open_tab(server, 'Lifecycle')
        self.press('Undo Rebuild')
        self.look('undo-rebuild')
        browser.submit()
        browser.message('Undoing the rebuild')
        self.wait_for_status(server, 'ACTIVE')
        self.assertEqual(boot.disk, self.boots(server)[-1].disk)

        path = f'/servers/{server.id}/disk-copies'
        copies = self.lifecycle('GET', path)['disk_copies']
        self.open_tab(server, 'Lifecycle')
        self.press('Delete Disk Copy')
        self.look('delete-copy')
        browser.submit()
        browser.message('Deleted a disk copy')
        self.assertEqual(
            copies[1:], self.lifecycle('GET', path)['disk_copies'])

    def test_a_reader_looks_and_has_no_buttons(self):
        browser = self.browser
        server = self.protect(self.offload(self.create_server()))
        self.sign_in('reader')
        browser.open(base.INSTANCES)
        browser.find('.lifecycle-protected')
        self.assertEqual(
            set(), {*OURS, 'Start Instance', 'Delete Instance'} &
            set(browser.actions(server.id)))
        self.assertEqual([], browser.all('[data-lifecycle-dialog]'))
        self.open_tab(server, 'Lifecycle')
        browser.wait_for('Nobody can delete')
        self.assertEqual([], browser.all('.tab-pane.active .btn'))
        browser.click('.nav-tabs a', 'Audit Trail')
        browser.wait_for('Protected', '#lifecycle_events')

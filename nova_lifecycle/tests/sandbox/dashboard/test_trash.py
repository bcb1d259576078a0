# SPDX-License-Identifier: Apache-2.0
"""Project, Compute, Trash."""

from nova_lifecycle.tests.sandbox.dashboard import base


class TrashTest(base.DashboardTestCase):

    def test_restore_stopped_under_a_new_name(self):
        browser = self.browser
        self.sign_in(zone='Asia/Kolkata')
        browser.open(base.TRASH)
        self.assertIn('Trash', browser.menu())
        browser.wait_for('Deleted instances are kept here for 1 day.')
        self.look('trash-empty')

        server = self.trash(self.create_server(name=base.LONG_NAME))
        browser.open(base.TRASH)
        row = browser.text(browser.row(server.id))
        for shown in (base.LONG_NAME, self.project, '23 hours', ' IST'):
            self.assertIn(shown, row)
        self.look('trash-long')
        browser.click(f'{browser.row(server.id)} a')
        browser.wait_for('Moved to the trash')
        self.look('trash-detail')

        browser.click('.detail-actions button', 'Restore Instance')
        address = server.addresses['private'][0]['addr']
        browser.dialog(f'IP address {address}')
        self.look('restore-long')
        browser.fill(name='web-old')
        browser.choose('Leave shut off')
        browser.submit()
        browser.message('Restoring: web-old')
        browser.wait_until_gone(browser.row(server.id))
        self.assertEqual(
            'web-old', self.wait_for_status(server, 'SHUTOFF').name)

    def filter(self, field, text):
        self.browser.click('.themable-select .dropdown-toggle')
        self.browser.click('.themable-select a', field)
        self.browser.fill(trash__filter__q=text)
        self.browser.driver.execute_script('document.body.id = "old"')
        self.browser.click('.table_search [type=submit]')
        self.browser.wait_until_gone('#old')
        self.browser.find('#trash')
        return [link.text for link in self.browser.all('#trash tbody td a')
                if 'btn' not in link.get_attribute('class')]

    def test_filter_then_restore_and_purge_many(self):
        browser = self.browser
        web1, web2, db = (self.trash(self.create_server(name=name))
                          for name in ('web-1', 'web-2', 'db'))
        self.sign_in()
        browser.open(base.TRASH)
        everything = ['db', 'web-2', 'web-1']
        for field, text, expected in (
            ('Name', ' WEB ', ['web-2', 'web-1']),
            ('Instance ID', db.id, ['db']),
            ('Deleted By', self.project, everything),
            ('Deleted By', 'someone', []),
            ('Deleted Since', '2020-01-31 18:00', everything),
            ('Deleted Before', '2020-01-31', []),
        ):
            self.assertEqual(expected, self.filter(field, text), (field, text))
        browser.wait_for('Nothing in the trash matches the filter.')
        self.filter('Deleted Since', '02/03/2020')
        browser.wait_for('Give the year first')
        self.assertEqual(everything, self.filter('Name', ''))

        self.lifecycle('PUT', f'/trash/{db.id}', {'server': {'held': True}})
        browser.open(base.TRASH)
        self.assertEqual(['Restore Instance'], browser.actions(db.id))
        browser.wait_for('Held by an administrator', browser.row(db.id))
        browser.select(web1.id, db.id)
        browser.table_action('Purge Instances')
        browser.dialog('A purge is final.')
        self.look('purge-many')
        browser.submit()
        self.assertRegex(browser.message('Purging: web-1.'),
                         'Unable to purge db. .* is held')
        self.look('purge-refused')
        self.wait_until_gone(web1.id)
        browser.wait_until_gone(browser.row(web1.id))

        browser.select(web2.id, db.id)
        browser.table_action('Restore Instances')
        browser.dialog('These 2 instances')
        self.look('restore-many')
        browser.submit()
        for server in (web2, db):
            self.wait_for_status(server, 'ACTIVE')

    def test_a_stale_purge_spares_a_server_that_was_restored(self):
        server = self.trash(self.create_server())
        self.sign_in()
        self.browser.open(base.TRASH)
        self.browser.row_action(server.id, 'Purge Instance')
        self.browser.dialog('final')
        entry = self.lifecycle('GET', f'/trash/{server.id}')
        self.act(server, 'restore')
        self.wait_for_status(server, 'ACTIVE')
        # The restore falls between the dialog's last look and its purge.
        self.calls.answer(f'GET .*/trash/{server.id}', 200, entry)

        self.browser.submit()

        self.browser.dialog('not in the trash')
        self.wait_for_status(server, 'ACTIVE')

    def test_what_would_not_come_back_and_a_refusal(self):
        browser = self.browser
        self.lifecycle('PUT', f'/retentions/{self.project_id}',
                       {'retention': {'attachments': 'release'}})
        self.addCleanup(
            self.lifecycle, 'DELETE', f'/retentions/{self.project_id}')
        server = self.create_server()
        address = server.addresses['private'][0]['addr']
        self.trash(server)
        port = self.admin.network.create_port(
            network_id=self.admin.network.find_network('private').id,
            fixed_ips=[{'ip_address': address}])
        self.addCleanup(self.admin.network.delete_port, port)
        self.admin.compute.put(f'/os-quota-sets/{self.project_id}',
                               json={'quota_set': {'instances': 0}})
        self.sign_in()
        browser.open(base.TRASH)

        browser.row_action(server.id, 'Restore Instance')
        browser.dialog(f'Would not come back: IP address {address}:')
        browser.submit()

        browser.dialog('Quota exceeded')
        self.look('restore-refused')

    def test_a_reader_looks_and_has_no_buttons(self):
        server = self.trash(self.create_server(name='{$ 6*7 $}'))
        self.sign_in('reader')
        self.browser.open(base.TRASH)
        self.browser.wait_for(server.user_id, self.browser.row(server.id))
        self.assertEqual([], self.browser.all('#trash .data-table-action'))
        self.assertIn('6*7', self.browser.text('#trash'))  # Not Angular's 42.
        self.look('trash-reader')
        # Whoever types the address gets the API's refusal.
        self.browser.open(f'{base.TRASH}purge/?ids={server.id}')
        self.look('purge-as-page')
        self.browser.click('#lifecycle_form [type=submit]')
        self.browser.wait_for("Policy doesn't allow")
        self.lifecycle('GET', f'/trash/{server.id}')

    def test_from_the_keyboard(self):
        browser, keys = self.browser, self.browser.keys
        server = self.trash(self.create_server())
        self.sign_in()
        browser.open(base.TRASH)
        browser.tab_to('.themable-select .dropdown-toggle')
        browser.press(keys.ENTER)
        browser.tab_to('[data-select-value=deleted_by]')
        browser.press(keys.ENTER)
        browser.wait_for('Deleted By', '.themable-select .dropdown-title')

        browser.tab_to('tbody .table-row-multi-select')
        browser.press(keys.SPACE)
        browser.tab_to('#trash__action_restore')
        browser.press(keys.ENTER)
        browser.dialog('Restore Instance')
        browser.press(keys.ESCAPE)
        browser.wait_until_gone('#lifecycle_dialog')
        browser.press(keys.ENTER)  # The button has the focus again.
        browser.dialog('Restore Instance')
        browser.tab_to('[name=stopped]')
        browser.press(keys.SPACE)
        self.look('keyboard')
        browser.tab_to('#lifecycle_form [type=submit]')
        browser.press(keys.ENTER)

        browser.message('Restoring')
        self.wait_for_status(server, 'SHUTOFF')

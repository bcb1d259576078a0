# SPDX-License-Identifier: Apache-2.0
"""Project, Compute, Trash."""

from nova_lifecycle.tests.sandbox.dashboard import base

TRASH = 'project/lifecycle_trash/'


class TrashTest(base.DashboardTestCase):

    def test_restore_stopped_under_a_new_name(self):
        browser = self.browser
        self.sign_in(zone='Asia/Kolkata')
        browser.open(TRASH)
        self.assertIn('Trash', browser.menu())
        browser.wait_for('Deleted instances are kept here for 1 day.')
        self.look('trash-empty')

        server = self.trash(self.create_server(name=base.LONG_NAME))
        browser.open(TRASH)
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

# SPDX-License-Identifier: Apache-2.0
"""The one browser test of the short tier."""

from nova_lifecycle.tests.sandbox.dashboard import base


class RoundTripTest(base.DashboardTestCase):

    def test_member_deletes_and_restores(self):
        browser = self.browser
        server = self.create_server(name=base.LONG_NAME)
        (boot,) = self.boots(server)
        self.sign_in(zone='Asia/Kolkata')
        browser.open(base.INSTANCES)

        browser.row_action(server.id, 'Delete Instance')
        self.assertRegex(
            browser.dialog(base.LONG_NAME),
            r'can be undone until .* IST \(1 day\)')
        self.look('delete')
        browser.submit()
        browser.message('In the trash until')
        self.look('deleted')
        browser.wait_until_gone(browser.row(server.id))

        browser.click('.messages a', 'Undo this in the Trash')
        browser.row_action(server.id, 'Restore Instance')
        browser.dialog(base.LONG_NAME)
        browser.submit()
        browser.message('Restoring')
        self.wait_for_status(server, 'ACTIVE')
        self.assertEqual(boot.disk, self.boots(server)[-1].disk)

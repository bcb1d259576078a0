# SPDX-License-Identifier: Apache-2.0
"""Clouds that lack something, are away, or are large."""

import importlib
import pathlib

import fixtures

from nova_lifecycle.tests.sandbox.dashboard import base
from nova_lifecycle.tests.sandbox.dashboard import crowd
from nova_lifecycle.tests.sandbox.dashboard import test_instances

DISCOVERY = 'GET .*/os-lifecycle$'


class LackingTest(base.DashboardTestCase):

    def assert_stock_delete(self, server):
        self.browser.row_action(server.id, 'Delete Instance')
        self.browser.dialog('Deleted instances are not recoverable.')

    def test_without_the_plugin_horizon_is_as_it_was(self):
        browser = self.browser
        running = self.create_server()
        offloaded = self.offload(self.create_server())
        self.calls.answer('/os-lifecycle', 404, {})
        self.sign_in()

        calls = self.calls_of(base.INSTANCES)

        self.assertEqual(['GET /v2.1/os-lifecycle'],
                         [call for call in calls if 'lifecycle' in call])
        self.assertNotIn('Trash', browser.menu())
        self.assertNotIn('lifecycle', browser.find(
            '#main_content').get_attribute('outerHTML'))
        self.assertNotIn('Start Instance', browser.actions(offloaded.id))
        self.assert_stock_delete(running)
        browser.cancel()
        browser.row_action(running.id, 'Shut Off Instance')
        browser.dialog('The instance(s) will be shut off.')
        browser.click('.modal .btn-danger')
        self.wait_for_status(running, 'SHUTOFF')
        browser.open(f'{base.INSTANCES}{running.id}/')
        self.assertNotIn('Lifecycle', browser.text('.nav-tabs'))
        self.assertNotIn('Audit Trail', browser.text('.nav-tabs'))
        browser.open(base.TRASH)
        browser.wait_for('This cloud has no trash.')

    def test_features_that_are_off_and_an_older_cloud(self):
        browser = self.browser
        server = self.protect(self.create_server())
        offer = self.lifecycle('GET', '')
        offer['features'].update(trash=False, undo_rebuild=False)
        offer['version']['max_version'] = '1.4'
        self.calls.answer(DISCOVERY, 200, offer)
        self.sign_in()
        browser.open(base.INSTANCES)

        self.assertNotIn('Trash', browser.menu())
        self.assertEqual({'Unprotect Instance', 'Edit Schedule'},
                         test_instances.OURS & set(browser.actions(server.id)))
        self.assert_stock_delete(server)
        browser.click('.modal .btn-danger')
        browser.message('is protected')
        browser.row_action(server.id, 'Shut Off Instance')
        browser.dialog('would lose something by an offload is left as it is')

    def test_a_service_that_is_away_is_not_an_empty_list(self):
        browser = self.browser
        server = self.trash(self.create_server())
        self.sign_in()
        browser.open(base.TRASH)
        self.calls.drop('/os-lifecycle')
        browser.row_action(server.id, 'Restore Instance')
        browser.dialog('did not answer')
        self.look('dialog-away')

        browser.open(base.TRASH)
        self.assertNotIn('empty', browser.wait_for('did not answer', '#trash'))
        self.assertIn('Trash', browser.menu())
        self.look('trash-away')

        self.calls.answers.clear()
        self.calls.answer('/trash$', 503, {'serviceUnavailable': {
            'message': '<b>Cell</b> 1 is away.'}})
        browser.open(base.TRASH)
        browser.wait_for('<b>Cell</b> 1 is away.', '#trash')

        self.calls.answer('/trash$', 200, {
            'servers': [], 'unavailable_cells': ['cell1']})
        browser.open(base.TRASH)
        browser.message('may be incomplete')
        self.assertNotIn('is empty', browser.text('#trash'))

    def test_the_operators_policy_file_hides_a_button(self):
        server = self.protect(self.create_server())
        config = importlib.import_module('django.apps').apps.get_app_config(
            'nova_lifecycle_dashboard')
        path = pathlib.Path(
            self.useFixture(fixtures.TempDir()).path, 'policy.yaml')
        path.write_text('"os_compute_api:os-lifecycle:servers:unprotect": '
                        '"rule:context_is_admin"')
        self.useFixture(
            fixtures.MonkeyPatch('openstack_auth.policy._ENFORCER', None))
        with importlib.import_module('django.test').override_settings(
                POLICY_FILES={'compute': str(path)}):
            config.ready()
        self.sign_in()

        self.browser.open(base.INSTANCES)

        actions = self.browser.actions(server.id)
        self.assertIn('Edit Schedule', actions)
        self.assertNotIn('Unprotect Instance', actions)


class LargeTest(base.DashboardTestCase):
    """All the rows are on one page."""

    def assert_same_calls(self, server, path, name):
        self.sign_in(rows=1000)
        calls = []
        for count in (10, 1000):
            with crowd.Copies(self.sandbox, server, count - 1):
                calls.append(self.calls_of(path))
                self.assertEqual(
                    count, len(self.browser.all('tr[data-object-id]')))
                self.look(f'{name}-{count}')
        self.assertEqual(*calls)

    def test_the_trash(self):
        self.assert_same_calls(
            self.trash(self.offload(self.create_server())), base.TRASH,
            'trash')

    def test_the_instances(self):
        server = self.protect(self.create_server())
        self.assert_same_calls(
            self.offload(server), base.INSTANCES, 'instances')

    def test_pages_and_a_dialog_for_a_thousand(self):
        browser = self.browser
        server = self.trash(self.offload(self.create_server()))
        self.useFixture(crowd.Copies(self.sandbox, server, 999))
        self.sign_in(rows=400)
        browser.open(base.TRASH)
        seen = set()
        for page in (2, 3, None):
            seen.update(browser.driver.execute_script(
                'return $("tr[data-object-id]").get().map(row => row.id)'))
            if page:
                browser.click(f'thead a[href="?page={page}"]')
        self.assertEqual(1000, len(seen))
        self.assertNotIn('Next', browser.text('thead'))

        browser.set_preferences(API_RESULT_PAGE_SIZE=1000)
        browser.open(base.TRASH)
        browser.click('thead .themable-checkbox label')
        browser.settle()
        self.calls.made.clear()
        browser.table_action('Purge Instances')
        browser.dialog('These 1000 instances')
        self.assertEqual(
            ['GET /v2.1/os-lifecycle', 'GET /v2.1/os-lifecycle/trash'],
            [call for call in self.calls.made if '/v2.1/' in call])
        self.look('purge-1000')

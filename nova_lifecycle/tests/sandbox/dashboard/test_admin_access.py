# SPDX-License-Identifier: Apache-2.0
"""Who sees Admin, Compute, Lifecycle, and what it says when it has nothing."""

import importlib

import fixtures

from nova_lifecycle.policies import evacuation
from nova_lifecycle.policies import fencing
from nova_lifecycle.tests.sandbox.dashboard import admin
from nova_lifecycle.tests.sandbox.dashboard import base

#: By tab: its name, its list in the API, and what it says with no rows.
TABS = {
    'hosts': ('Hosts', 'hosts', 'no compute hosts'),
    'evacuations': ('Evacuations', 'evacuations', 'No evacuation is on'),
    'drains': ('Drains', 'drains', 'No drain is on record'),
    'trash': ('Trash', 'trash', 'trash of every project is empty'),
    'retention': ('Retention Rules', 'retentions', 'No project has a rule'),
    'orphans': ('Orphaned Instances', 'orphans', 'No instance is known'),
    'projects': ('Deleted Projects', 'orphan-projects', 'No deleted project'),
    'transfers': ('Transfers', 'transfers', 'No transfer is on record'),
}
DISCOVERY = 'GET .*/os-lifecycle$'


def _module(name):
    """Those of the dashboard can be imported once Horizon runs."""
    return importlib.import_module(f'nova_lifecycle_dashboard.{name}')


def _paths():
    return [str(each.pattern).replace('<str:id>', 'host1') + '?ids=host1'
            for each in _module('admin.urls').urlpatterns]


class TenantsTest(base.DashboardTestCase):

    def _assert_sees_none_of_it(self, role):
        browser = self.browser
        self.sign_in(role)
        browser.open('project/lifecycle_trash/')
        self.assertIn('Trash', browser.menu())
        self.assertNotIn('Lifecycle', browser.menu())
        self.calls.made.clear()
        answers = browser.driver.execute_async_script('''
            const [root, paths, done] = arguments;
            const ask = (path, type) => new Promise(resolve => $.ajax({
                url: root + path, type: type, complete: reply => resolve(
                    `${reply.status} ${type} ${path}`)}));
            Promise.all(paths.flatMap(
                path => [ask(path, 'GET'), ask(path, 'POST')])).then(done)''',
            browser.url + admin.PANEL, _paths())
        self.assertGreater(len(answers), 70)
        self.assertEqual([], [
            each for each in answers if not each.startswith(('401', '403'))])
        self.assertEqual(
            [], [call for call in self.calls.made if 'os-lifecycle/' in call])
        browser.open(admin.PANEL)
        browser.wait_for('not authorized', 'body')

    def test_member(self):
        self._assert_sees_none_of_it('member')

    def test_reader(self):
        self._assert_sees_none_of_it('reader')


class CloudsTest(admin.AdminTestCase):

    def tabs(self):
        return [each.text for each in self.browser.all('.lifecycle-tabs a')]

    def discover(self, version=None, **features):
        reply = self.lifecycle('GET', '')
        reply['features'].update(features)
        if version:
            reply['version']['max_version'] = version
        self.calls.answer(DISCOVERY, 200, reply)

    def test_empty_is_not_the_same_as_away_or_refused(self):
        browser = self.browser
        self.calls.answer('/survival$', 200, {'hosts': []})
        for tab, (_name, resource, empty) in TABS.items():
            pattern = f'/os-lifecycle/{resource}$'
            key = {'trash': 'servers'}.get(tab, resource.replace('-', '_'))
            self.calls.answer(pattern, 200, {key: []})
            self.open(f'{tab}/')
            browser.wait_for(empty)
            self.assertEqual([name for name, *_ in TABS.values()], self.tabs())
            self.look(f'{tab}-empty')

            self.calls.answer(pattern, 503, {
                'computeFault': {'message': base.LONG_NAME}})
            self.open(f'{tab}/')
            self.assertNotIn(empty, browser.wait_for(base.LONG_NAME))
            self.look(f'{tab}-refused')

    def test_no_page_or_dialog_breaks_while_nova_is_away(self):
        self.calls.drop('/os-lifecycle')
        for path in _paths():
            self.open(path)
            text = self.browser.text()
            # These ask the API only when they are submitted.
            if not path.startswith(('start_transfer', 'transfer_project',
                                    'shorten_wait', 'call_off')):
                self.assertIn('The compute service did not answer', text, path)

    def test_what_does_not_exist_has_the_apis_reason(self):
        for tab in ('hosts', 'evacuations', 'drains', 'orphans', 'projects',
                    'transfers'):
            self.open(f'{tab}/no-such-one/')
            self.browser.wait_for('no-such-one', '.lifecycle-admin')

    def test_a_feature_that_is_off_has_no_tab(self):
        self.discover(trash=False, orphans=False, orphan_projects=False)
        self.open('')
        self.assertEqual(
            ['Hosts', 'Evacuations', 'Drains', 'Transfers'], self.tabs())

    def test_an_older_cloud(self):
        self.discover('1.4')
        self.open('')
        self.assertEqual(
            ['Evacuations', 'Trash', 'Retention Rules', 'Orphaned Instances'],
            self.tabs())
        self.open('drains/')
        self.browser.wait_for('This cloud does not have this.')

    def test_a_cloud_without_the_plugin(self):
        self.calls.answer('/os-lifecycle', 404, {})
        self.browser.open('admin/flavors/')
        self.assertIn('Hypervisors', self.browser.menu())
        self.assertNotIn('Lifecycle', self.browser.menu())
        self.open('')
        self.browser.wait_for('This cloud does not have this.')

    def test_policy_hides_buttons_and_tabs(self):
        policy = _module('policy')
        check, refused = policy._check, (fencing.FENCE, evacuation.INDEX)
        self.useFixture(fixtures.MockPatchObject(
            policy, '_check', lambda request, rule, project_id: (
                rule not in refused and check(request, rule, project_id))))
        self.open('hosts/')
        self.assertEqual(['Drain Host'], self.browser.actions('host1'))
        self.assertNotIn('Evacuations', self.tabs())

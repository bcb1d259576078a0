# SPDX-License-Identifier: Apache-2.0
"""Hosts, evacuations and drains, as an administrator."""

import contextlib
import copy
import re

from nova_lifecycle.tests.sandbox import base as sandbox_base
from nova_lifecycle.tests.sandbox.dashboard import admin
from nova_lifecycle.tests.sandbox.dashboard import base
from nova_lifecycle_sandbox.bmc import devices
from nova_lifecycle_sandbox import embedded
from nova_lifecycle_sandbox import errors

LOCAL_DISK = {'sandbox:local_disk': 'true'}


class HostTestCase(admin.AdminTestCase):

    def host_of(self, server):
        return self.admin.compute.get_server(server.id).compute_host

    def job_id(self):
        self.browser.wait_for('Started By', admin.SUMMARY)
        return self.browser.driver.current_url.split('/')[-2]

    def assert_jobs_scale(self, resource, job_id, server):
        """The job has one server, and is the newest."""
        self.assert_scales(
            f'{resource}/{job_id}/', f'{resource}-job',
            lambda count: self.rows(
                f'{resource[:-1]}_moves', 'server_id',
                {'job_id': job_id, 'server_id': server.id}, count - 1))
        self.open(f'{resource}/')
        self.filter('host', 'copied')
        self.browser.wait_for('Nothing matches the filter.')
        self.assert_scales(
            f'{resource}/', resource,
            lambda count: self.rows(
                resource, 'id', {'id': job_id}, count, host="'copied'"),
            shown=100)


class HostsTest(HostTestCase):

    def test_health_survival_and_capacity(self):
        browser = self.browser
        local = self.create_server(
            host='host1', name=base.LONG_NAME,
            flavor=self.create_flavor(LOCAL_DISK, vcpus=3))
        stopped = self.create_server(
            host='host1', flavor=self.create_flavor(vcpus=2))
        trashed = self.create_server(host='host1')
        self.admin.compute.stop_server(stopped)
        self.admin.compute.delete_server(trashed)
        self.wait_for_status(stopped, 'SHUTOFF')
        self.wait_for_status(trashed, 'SOFT_DELETED')

        self.open('')
        self.assertIn('Up No 1 instance at risk 2', self.row_text('host1'))
        self.assertIn('Up Yes', self.row_text('host2'))
        self.assertEqual(
            ['Drain Host', 'Fence Host'], browser.actions('host1'))
        self.look('hosts')

        browser.click(f'{browser.row("host1")} a', '1 instance at risk')
        self.assertIn(base.LONG_NAME, self.row_text(local.id, 'Local disk'))
        live, off, in_trash, other, free, total = map(int, re.search(
            r'VCPUs ([\d, ]+) RAM', browser.text('.lifecycle-chart'),
        )[1].replace(',', '').split())
        self.assertEqual((3, 2, 1, 0), (live, off, in_trash, other))
        self.assertEqual(total - 6, free)
        widths = [part.rect['width'] for part in browser.all(
            '.lifecycle-chart tbody tr:first-child .progress-bar')]
        self.assertAlmostEqual(3 / total, widths[0] / sum(widths), 2)
        self.look('host')

    def test_hosts_stay_listed_if_the_survival_check_fails(self):
        self.calls.answer('/survival', 503, {
            'computeFault': {'message': 'Placement is away.'}})
        self.open('hosts/')
        self.browser.wait_for('safe to lose. Placement is away.')
        self.assertIn('Up Unknown', self.row_text('host1'))
        self.look('hosts-no-survival')

    def test_a_thousand_hosts(self):
        """No sandbox has so many, so real replies are repeated."""
        replies = {
            resource: self.lifecycle('GET', f'/{resource}?host=host1')['hosts']
            for resource in ('hosts', 'survival')}

        @contextlib.contextmanager
        def crowd(count):
            for resource, (host,) in replies.items():
                self.calls.answer(f'/os-lifecycle/{resource}$', 200, {
                    'hosts': [
                        {**host, 'host': f'{each:04}.{"w" * 63}.example.org'}
                        for each in range(count)]})
            yield

        self.assert_scales('hosts/', 'hosts', crowd)
        with crowd(0):
            self.open('hosts/')
            self.browser.wait_for('This cloud has no compute hosts.')
            self.look('hosts-empty')

        @contextlib.contextmanager
        def at_risk(count):
            self.calls.answers.clear()
            self.calls.answer('/survival$', 200, {'hosts': [{
                **replies['survival'][0], 'verdict': 'at_risk', 'at_risk': [
                    {'id': str(each), 'name': base.LONG_NAME, 'reason': 'Full',
                     'project_id': self.project_id, 'cause': 'no_room'}
                    for each in range(count)]}]})
            yield

        self.assert_scales('hosts/host1/', 'host', at_risk)


class FenceTest(HostTestCase):

    def setUp(self):
        super().setUp()
        try:
            devices.check_machine(embedded.SYSTEM_PATH)
        except errors.SandboxError as error:
            self.skipTest(str(error))
        if not self.sandbox.paths.load().fencing:
            self.addCleanup(self.restart)
            self.restart('lifecycle.fence_automatic=false',
                         'lifecycle.evacuation_automatic=false', fencing=True)

    def restart(self, *options, fencing=False):
        self.sandbox.down()
        self.sandbox.up(
            options=(*sandbox_base.OPTIONS, *options), fencing=fencing)

    def test_fence(self):
        browser, power = self.browser, self.sandbox.cloud().supply('host1')
        self.addCleanup(self.sandbox.recover_host, 'host1')
        self.open('hosts/')
        browser.row_action('host1', 'Fence Host')
        browser.dialog('This host is up.')
        browser.fill(confirm='host2')
        self.press('Fence Host')
        browser.dialog("That is not this host's name.")
        self.look('fence')
        self.assertTrue(power.is_on())

        browser.fill(confirm='host1')
        self.press('Fence Host')
        browser.message('Fencing: host1')
        with self.without_a_reload():
            self.row_text('host1', 'Down')
        self.assertFalse(power.is_on())
        self.assertEqual(['Evacuate Host'], browser.actions('host1'))
        self.look('hosts-fenced')


class EvacuationTest(HostTestCase):

    def test_only_a_ticked_disk_is_lost(self):
        browser = self.browser
        shared = self.create_server(host='host1')
        flavor = self.create_flavor(LOCAL_DISK)
        kept, lost = (
            self.create_server(host='host1', flavor=flavor, name=name)
            for name in ('kept', base.LONG_NAME))
        disks = {each.id: self.boots(each)[0].disk for each in (shared, lost)}
        jobs = self.others('evacuations', 'evacuations')

        self.open('evacuate/?ids=host1')
        browser.wait_for('is up, and its servers would run twice')
        self.fail_host('host1')
        self.open('hosts/')
        self.row_text('host1', 'Down')
        self.look('hosts-down')

        # From here to the job, by keyboard alone.
        browser.tab_to(f'{browser.row("host1")} .data-table-action')
        browser.press(browser.keys.ENTER)
        plan = browser.dialog('Disks at risk: 2')
        self.assertIn('Would stay: 2', plan)
        self.assertIn('Would move: 1', plan)
        self.assertEqual([], browser.all('.lifecycle-consent :checked'))
        self.look('evacuate')
        browser.tab_to(f'#give-up-{lost.id}')
        browser.press(browser.keys.SPACE)
        browser.tab_to(f'{admin.SUBMIT}[value="Dry Run"]')
        browser.press(browser.keys.ENTER)
        self.assertIn('Would stay: 1', browser.dialog('Would move: 2'))
        self.look('evacuate-consent')
        self.assertEqual(jobs, self.others('evacuations', 'evacuations'))
        browser.tab_to(f'{admin.SUBMIT}[value$="Disks of 1 Instance"]')
        browser.press(browser.keys.ENTER)

        job_id = self.job_id()
        browser.wait_for('Incomplete', admin.SUMMARY)
        self.assertIn('Moved: 2, Skipped: 1', browser.text(admin.SUMMARY))
        self.row_text(kept.id, 'Left behind')
        self.row_text(lost.id, 'Without its root disk')
        self.look('evacuation')
        self.assertEqual([lost.id], self.lifecycle(
            'GET', f'/evacuations/{job_id}')['evacuation']['accept_disk_loss'])
        self.assertEqual('host1', self.host_of(kept))
        self.assertEqual(disks[shared.id], self.boots(shared)[-1].disk)
        self.assertNotEqual(disks[lost.id], self.boots(lost)[-1].disk)

        self.filter('status', 'skipped')
        self.assertEqual([kept.id], self.listed())
        self.header_action('Evacuate Again')
        browser.dialog('Disks at risk: 1')

    def _waiting_job(self, server):
        """Start a job that has no host to go to; return what frees one."""
        def set_others(status):
            for service in self.admin.compute.services(binary='nova-compute'):
                if service.host != 'host1':
                    self.admin.compute.update_service(service, status=status)

        self.addCleanup(set_others, 'enabled')
        set_others('disabled')
        self.fail_host('host1')
        self.open('hosts/')
        self.browser.row_action('host1', 'Evacuate Host')
        self.browser.dialog('Would wait: 1')
        self.browser.choose('Leave every instance shut off')
        self.press('Dry Run')
        self.press('Evacuate Host')
        self.row_text(server.id, 'Waiting')
        return lambda: set_others('enabled')

    def test_progress_updates_by_itself_and_outlasts_an_outage(self):
        browser = self.browser
        server = self.create_server(host='host1')
        make_room = self._waiting_job(server)
        job_id = self.job_id()
        self.look('evacuation-waiting')
        with self.without_a_reload():
            self.calls.drop('/evacuations/')
            browser.wait_for('The compute service did not answer.')
            self.calls.answers.clear()
            self.row_text(server.id, 'Waiting')
            browser.tab_to(f'{browser.row(server.id)} a')
            make_room()
            self.row_text(server.id, 'Moved')
            browser.wait_for('Done', admin.SUMMARY)
            browser.wait_until_gone('[data-changing]')
        self.assertEqual(
            server.name, browser.driver.switch_to.active_element.text)
        self.assertNotIn('Cancel Job', browser.text('.detail-actions'))
        self.wait_for_status(server, 'SHUTOFF')
        self.assert_jobs_scale('evacuations', job_id, server)

    def test_cancel(self):
        browser = self.browser
        server = self.create_server(host='host1')
        self._waiting_job(server)
        self.open('hosts/')
        self.row_text('host1', 'Being evacuated')
        browser.row_action('host1', 'View Progress')
        job_id = self.job_id()
        self.open('evacuations/')
        browser.row_action(job_id, 'Cancel Job')
        browser.dialog('begins no more moves')
        self.press('Cancel Job')
        self.assertIn(' IST', self.row_text(job_id, 'Cancelled'))
        self.look('evacuations')
        self.assertEqual('host1', self.host_of(server))

    def test_consent_for_a_thousand_disks(self):
        """The dry run is a real one's row, repeated; no job is started."""
        browser = self.browser
        self.create_server(host='host1', flavor=self.create_flavor(LOCAL_DISK))
        self.fail_host('host1')
        real = self.lifecycle('POST', '/evacuations', {
            'evacuation': {'host': 'host1', 'dry_run': True}})
        calls = []
        for count in (10, 1000):
            reply = copy.deepcopy(real)
            reply['evacuation']['servers'] = [
                {**real['evacuation']['servers'][0], 'id': f'server-{each}'}
                for each in range(count)]
            self.calls.answer('POST .*/evacuations', 200, reply)
            self.open('hosts/')
            browser.settle()
            self.calls.made.clear()
            browser.row_action('host1', 'Evacuate Host')
            browser.dialog(f'Disks at risk: {count}')
            calls.append(sorted(self.calls.made))
        self.assertEqual(*calls)
        browser.click('.lifecycle-tick-all')
        self.press('Dry Run')
        browser.find(admin.SUBMIT, 'Lose the Disks of 1000 Instances')
        self.look('evacuate-1000')


class DrainTest(HostTestCase):

    def setUp(self):
        super().setUp()
        (service,) = self.admin.compute.services(
            host='host1', binary='nova-compute')
        # By its id: the SDK sends no value that an object has already.
        self.addCleanup(
            self.admin.compute.update_service, service.id, status='enabled')

    def _status(self):
        (service,) = self.admin.compute.services(
            host='host1', binary='nova-compute')
        return service.status

    def test_drain_and_undo(self):
        browser = self.browser
        server = self.create_server(host='host1', name=base.LONG_NAME)
        self.open('hosts/')
        browser.row_action('host1', 'Drain Host')
        self.assertIn('Live migration', browser.dialog('Would move: 1'))
        self.look('drain-dialog')
        browser.fill(live_timeout='soon')
        self.press('Dry Run')
        browser.dialog('give a number and a unit')
        browser.fill(live_timeout=' 10 min ')
        self.press('Dry Run')
        self.assertEqual('enabled', self._status())
        self.press('Drain Host')

        job_id = self.job_id()
        with self.without_a_reload():
            browser.wait_for('Done', admin.SUMMARY)
        self.row_text(server.id, 'Moved')
        self.look('drain')
        self.assertEqual(600, self.lifecycle(
            'GET', f'/drains/{job_id}')['drain']['live_timeout'])
        self.assertNotEqual('host1', self.host_of(server))
        self.assertEqual('disabled', self._status())
        self.assert_jobs_scale('drains', job_id, server)

        self.open(f'drains/{job_id}/')
        self.header_action('Undo Drain')
        browser.dialog('enables host1')
        self.look('undo-drain')
        self.press('Undo Drain')
        browser.wait_for('Undo of the drain of host1')
        browser.wait_for('Done', admin.SUMMARY)
        self.assertEqual('host1', self.host_of(server))
        self.assertEqual('enabled', self._status())
        self.assertEqual(1, len(self.boots(server)))

    def test_cancel(self):
        browser = self.browser
        server = self.create_server(host='host1', flavor=self.create_flavor(
            {'sandbox:live_migration_time': '86400'}))
        self.open('hosts/')
        browser.row_action('host1', 'Drain Host')
        self.press('Drain Host')
        self.row_text(server.id, 'Moving')
        self.look('drain-moving')
        self.header_action('Cancel Job')
        browser.dialog('The host stays disabled')
        self.press('Cancel Job')
        browser.wait_for('Cancelled', admin.SUMMARY)
        # The page follows a move that is under way until that has ended.
        self.row_text(server.id, 'Moving')
        compute = self.admin.compute
        (move,) = self.wait_until(
            lambda: list(compute.server_migrations(server)))
        self.wait_until(lambda: compute.delete(
            f'/servers/{server.id}/migrations/{move.id}',
            microversion='2.65').ok)
        with self.without_a_reload():
            self.row_text(server.id, 'Left behind')
        self.wait_for_status(server, 'ACTIVE')
        self.assertEqual('host1', self.host_of(server))
        self.open('drains/')
        self.look('drains')

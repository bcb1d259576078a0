# SPDX-License-Identifier: Apache-2.0
"""No disk is lost unless the caller says so, and the dry run tells."""

from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.evacuation import base


class LocalDiskTest(base.EvacuationTestCase):
    SHARED_STORAGE = False

    def test_only_the_servers_named_lose_their_disks(self):
        kept, accepted = self.boot(), self.boot_stopped()
        scratch = self.boot_from_volume(
            flavorRef=self.make_flavor(ephemeral=1))
        self.fail_host('host1')
        options = {'accept_disk_loss': [accepted['id'].upper()]}
        dry = self.dry_run(**options)
        job = self.empty(status='incomplete', **options)
        for report in (dry, job):
            self.assertEqual(
                [('skipped', ['root']), ('skipped', ['ephemeral'])],
                [(entry['status'], entry['loses']) for entry in (
                    self.entry(report, kept), self.entry(report, scratch))])
            self.assertIn(
                'accept_disk_loss', self.entry(report, kept)['reason'])
            self.assertEqual(['root'], self.entry(report, accepted)['loses'])
        self.assert_untouched(kept)
        self.assert_untouched(scratch)
        self.wait(accepted, 'SHUTOFF')
        self.assertEqual('fresh', self.disk(accepted))

        self.recover_host('host1')
        self.assert_disk_whole(kept)

    def test_local_disk_is_reported_even_when_no_host_has_room(self):
        server, *_ = self.fill('host1', 'host2', 'host3')
        self.fail_host('host1')
        job = self.empty(status='incomplete')
        self.assertIn('local', self.entry(job, server)['reason'])

    def test_host_that_sees_the_disk_is_preferred_to_losing_it(self):
        server = self.boot()
        self.fill('host3')
        self.storage.disks['host3', server['id']] = server['id']
        self.fail_host('host1')
        job = self.empty(accept_disk_loss=True)
        self.assertEqual('host3', self.assert_moved(server))
        self.assertEqual([], self.entry(job, server)['loses'])

    def test_old_disk_that_a_host_failed_to_remove_is_not_booted(self):
        server = self.boot()
        self.set_enabled('host3', False)
        self.fail_host('host1')
        self.empty(accept_disk_loss=True)
        self.recover_host('host1')
        # As when host2 does not answer host1's question at its start.
        self.storage.disks['host1', server['id']] = 'old'
        self.fail_host('host2')
        job = self.settle(self.start_job('host2'), 'waiting')
        self.assertIn('host1', self.entry(job, server)['reason'])
        self.assertEqual(['host1', 'host2'], self.boots(server))
        self.assertEqual('fresh', self.disk(server))

    def test_copy_that_a_reverted_resize_left_is_not_booted(self):
        server = self.boot()
        self.act(server, 'migrate', {'host': 'host2'}, api=self.admin_api)
        self.wait(server, 'VERIFY_RESIZE')
        self.act(server, 'revertResize')
        self.wait(server, 'ACTIVE')
        self.storage.disks['host2', server['id']] = 'old'
        self.fail_host('host1')
        job = self.settle(self.start_job(accept_disk_loss=True), 'waiting')
        self.assertIn('host2', self.entry(job, server)['reason'])

        del self.storage.disks['host2', server['id']]
        self.assertEqual(['root'], self.entry(
            self.dry_run(accept_disk_loss=True), server)['loses'])

    def test_shelved_server_keeps_its_snapshot_whatever_is_accepted(self):
        self.flags(shelved_offload_time=-1)
        server = self.boot()
        self.act(server, 'shelve')
        self.wait(server, 'SHELVED')
        self.fail_host('host1')
        job = self.empty(status='incomplete', accept_disk_loss=True)
        self.assertIn('snapshot', self.entry(job, server)['reason'])
        self.assert_untouched(server, 'SHELVED')

    def test_resize_is_not_confirmed_while_the_old_disk_is_the_only_one(self):
        server = self.boot('host2')
        self.act(server, 'migrate', {'host': 'host1'}, api=self.admin_api)
        self.wait(server, 'VERIFY_RESIZE')
        self.fail_host('host1')
        self.empty(status='incomplete')
        self.assertEqual('VERIFY_RESIZE', self.show(server)['status'])
        self.assertIn(('host2', server['id']), self.storage.disks)

    def test_source_that_returned_mid_move_cleans_up_once_it_is_done(self):
        server = self.boot()
        self.fail_host('host1')
        gate = self.hold_spawns()
        job = self.start_job(accept_disk_loss=True)
        self.run_until(job, lambda job: gate.arrivals)
        self.recover_host('host1')
        self.run_workers()
        self.assert_disk_whole(server)
        gate.open()
        self.settle(job)
        self.run_workers()
        self.assertNotIn(('host1', server['id']), self.storage.disks)
        self.assertEqual(['completed'], self.migrations(server))


class SharedDiskTest(base.EvacuationTestCase):

    def test_server_goes_back_to_a_host_that_it_has_left(self):
        server = self.boot()
        self.set_enabled('host3', False)
        self.fail_host('host1')
        self.empty()
        self.recover_host('host1')
        self.fail_host('host2')
        self.empty('host2')
        self.assertEqual(['host1', 'host2', 'host1'], self.boots(server))
        self.assert_disk_whole(server)

    def test_host_that_gives_no_answer_is_not_used(self):
        self.flags(evacuation_ask_timeout=1, group='lifecycle')
        server = self.boot()
        self.computes['host2'].stop()
        self.set_enabled('host3', False)
        self.fail_host('host1')
        job = self.empty(status='waiting', accept_disk_loss=True)
        self.assertIn(
            'No answer came from host2', self.entry(job, server)['reason'])
        self.assert_untouched(server)
        self.flags(evacuation_ask_timeout=cloud.PATIENCE, group='lifecycle')
        self.restart_host('host2')
        self.run_until(job, lambda job: job['status'] == 'done')
        self.assert_moved(server)

    def test_dry_run_adds_up_and_changes_nothing(self):
        flavor = self.make_flavor(self.HALF_HOST)
        servers = [self.boot(flavorRef=flavor) for _ in range(2)]
        self.boot('host2', flavorRef=flavor)
        self.fill('host3')
        self.fail_host('host1')
        self.notifier.reset()
        dry = self.dry_run()
        self.assertEqual((None, 'waiting'), (dry['id'], dry['status']))
        self.assertEqual(
            [('pending', 'host2'), ('waiting', None)],
            [(each['status'], each['destination']) for each in dry['servers']])
        self.run_workers()
        for server in servers:
            self.assert_untouched(server)
            self.assertEqual([], self.migrations(server))
        self.assertEqual([], self.events() + self.events('instance.'))
        self.assertEqual({'evacuations': []}, self.call('GET', base.JOBS))

        job = self.empty(status='waiting')
        self.assertEqual(
            [(each['id'], each['destination']) for each in dry['servers']],
            [(each['id'], each['destination']) for each in job['servers']])

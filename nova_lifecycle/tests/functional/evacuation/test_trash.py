# SPDX-License-Identifier: Apache-2.0
"""The trash takes no room that a live server needs, and holds no job open."""

from nova_lifecycle.tests.functional.evacuation import base
from nova_lifecycle.trash import service as trash


class TrashTest(base.EvacuationTestCase):

    def assert_fates(self, job, *fates):
        """:param fates: a server, its status, and a part of its reason."""
        for server, status, reason in fates:
            entry = self.entry(job, server)
            self.assertEqual(status, entry['status'], entry)
            self.assertIn(reason, entry['reason'] or '')

    def test_trash_gives_way_and_follows_deletes_and_restores(self):
        big = self.make_flavor(self.WHOLE_HOST)
        self.set_enabled('host3', False)
        half = self.make_flavor(self.HALF_HOST)
        live, alike = self.boot(flavorRef=half), self.boot(flavorRef=half)
        trashed, restored = self.boot_trashed(), self.boot_trashed()
        self.boot_trashed(host='host2', flavorRef=big)
        self.fail_host('host1')
        dry, job = self.dry_run(), self.empty(status='waiting')
        for report in (dry, job):
            self.assert_fates(
                report,
                (live, 'waiting', 'holds 1 server on the living hosts of its '
                 'cell, with 1 vCPU, 10000 MB of memory and 1 GB of disk'),
                (trashed, 'skipped', 'some are still on host1'))
        self.assert_untouched(trashed, 'SOFT_DELETED')

        self.act(restored, 'restore')
        self.run_until(
            job, lambda job: self.entry(job, restored)['status'] == 'moved')
        self.assert_moved(restored, 'SHUTOFF')
        self.call('DELETE', f'servers/{restored["id"]}')
        self.wait(restored, 'SOFT_DELETED')
        self.run_workers()
        self.assert_fates(self.job(job), (alike, 'waiting', 'holds 2 servers'))
        self.assert_untouched(trashed, 'SOFT_DELETED')

        # No live server is left, and those that waited now hold nothing up.
        for server in (live, alike):
            self.call('DELETE', f'servers/{server["id"]}')
        self.assert_fates(
            self.dry_run(), (trashed, 'pending', ''),
            (live, 'skipped', 'No host can take it'))
        job = self.run_until(job, lambda job: job['status'] == 'incomplete')
        self.assert_fates(job, (live, 'skipped', 'No host can take it'))
        self.assert_moved(trashed, 'SOFT_DELETED')

    def test_trash_goes_after_the_live_servers_of_every_dead_host(self):
        trashed, live = self.boot_trashed(), self.boot('host2')
        self.fail_host('host1')
        self.fail_host('host2')
        for report in (self.dry_run(), self.empty(status='incomplete')):
            self.assert_fates(report, (trashed, 'skipped', 'still on host2'))

        gate = self.hold_spawns()
        self.start_job('host2')
        self.assertEqual(
            'host3', self.entry(self.dry_run(), trashed)['destination'])
        job = self.start_job()
        self.run_until(job, lambda job: gate.arrivals)
        self.run_workers()
        self.assertEqual(['pending'], self.statuses(self.job(job)))
        self.assert_untouched(trashed, 'SOFT_DELETED')
        gate.open()
        self.settle(job)
        self.assert_moved(live, source='host2')
        self.assert_moved(trashed, 'SOFT_DELETED')

    def test_released_trash_moves_but_never_without_its_root_volume(self):
        self.flags(trash_attachments='release', group='lifecycle')
        hints = self.server_group('anti-affinity')
        self.boot('host2', hints=hints)
        whole = self.boot(hints=hints)
        rootless = self.boot_from_volume(delete_on_termination=False)
        for server in (whole, rootless):
            self.call('DELETE', f'servers/{server["id"]}')
            self.wait_gone(server)
        live = self.boot_stopped()
        instance = self.instance(live)
        instance.system_metadata[trash.LACKS_ROOT] = 'a-volume'
        instance.save()
        self.fail_host('host1')
        for report in (self.dry_run(accept_disk_loss=True),
                       self.empty(status='incomplete', accept_disk_loss=True)):
            self.assert_fates(
                report, (live, 'skipped', 'root volume'),
                (rootless, 'skipped', 'root volume'))
            # Where it can rejoin its group.
            self.assertEqual('host3', self.entry(report, whole)['destination'])
        self.assertEqual([], self.migrations(live) + self.migrations(rootless))
        self.act(whole, 'restore')
        self.assert_moved(whole)

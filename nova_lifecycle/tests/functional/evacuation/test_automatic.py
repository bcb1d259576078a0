# SPDX-License-Identifier: Apache-2.0
"""A job starts by itself for a fenced host, unless too many are down."""

from nova_lifecycle.tests.functional.evacuation import base


class AutomaticTest(base.EvacuationTestCase):

    def setUp(self):
        super().setUp()
        self.flags(evacuation_automatic=True, group='lifecycle')

    def listing(self):
        self.run_workers()
        return self.call('GET', base.JOBS)

    def test_one_dead_host_of_three_gets_one_job_for_each_outage(self):
        self.start_service('conductor')
        self.storage.shared = False
        on_volume, local = self.boot_from_volume(), self.boot()
        self.fail_host('host1')
        (job,) = self.listing()['evacuations']
        self.assertTrue(job['automatic'])
        self.settle(job, 'incomplete')
        self.assert_moved(on_volume)
        self.assert_untouched(local)
        self.assertEqual(1, len(self.listing()['evacuations']))

        self.recover_host('host1')
        self.run_workers()
        self.fail_host('host1')
        job, _first = self.listing()['evacuations']
        self.settle(job, 'incomplete')

        # Back and dead again between two looks.
        self.recover_host('host1')
        self.boot()
        self.fail_host('host1')
        self.assertEqual(3, len(self.listing()['evacuations']))

    def test_nothing_starts_unless_asked_for_and_fenced(self):
        self.boot()
        self.fail_host('host2')
        self.assertEqual({'evacuations': []}, self.listing())
        self.recover_host('host2')
        self.flags(evacuation_automatic=False, group='lifecycle')
        self.fail_host('host1')
        self.assertEqual({'evacuations': []}, self.listing())

        # An operator has dealt with this outage.
        self.call('DELETE', f'{base.JOBS}/{self.start_job()["id"]}')
        self.flags(evacuation_automatic=True, group='lifecycle')
        self.assertEqual(1, len(self.listing()['evacuations']))

    def test_brake_holds_says_so_and_lets_go(self):
        server = self.boot()
        self.fail_host('host1')
        self.fail_host('host2')
        self.run_workers()
        listing = self.listing()
        self.assertEqual([], listing['evacuations'])
        (held,) = listing['held_hosts']
        self.assertEqual('host1', held['host'])
        self.assertIn('2 of 3 compute hosts are down', held['reason'])
        (event,) = self.events('lifecycle.evacuation.')
        self.assertEqual(
            ('lifecycle.evacuation.held', 'ERROR'),
            (event['event_type'], event['priority']))

        # A host that is out of service does not count.
        self.set_enabled('host2', False)
        listing = self.listing()
        self.assertNotIn('held_hosts', listing)
        self.settle(listing['evacuations'][0])
        self.assert_moved(server)

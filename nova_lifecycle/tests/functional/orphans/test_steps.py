# SPDX-License-Identifier: Apache-2.0
"""From found, through quarantine and approval, to the trash; and back."""

import datetime
from unittest import mock

from nova import exception

from nova_lifecycle.adapters.nova import custody
from nova_lifecycle import clock
from nova_lifecycle.orphans import cases
from nova_lifecycle.orphans import store
from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.orphans import base
from nova_lifecycle.tests.functional.orphans import keystone


class MainPathTest(base.OrphanTestCase):

    def test_into_the_trash_and_out_again(self):
        server = self.orphan('project')
        self.assert_state(server, 'found', 'ACTIVE', locked=False)
        self.assertIn('Quarantine it', self.refusal(server, 'approve'))
        self.assertIn('not in quarantine', self.refusal(server, 'release'))

        self.order(server, 'quarantine')
        shown = self.wait(server, 'SHUTOFF')
        self.assertIn('owner was deleted', shown['locked_reason'])
        self.act(server, 'os-start', status=409, api=self.alice)
        self.act(server, 'unlock', status=403, api=self.alice)

        finding = self.order(server, 'approve')['orphan']
        self.assertEqual(
            ('admin', 'admin', datetime.timedelta(seconds=base.GRACE)),
            (finding['quarantined_by'], finding['approved_by'],
             clock.from_text(finding['trash_at']) -
             clock.from_text(finding['approved_at'])))
        self.assertIn('already approved', self.refusal(server, 'approve'))
        self.assertIn('Release it', self.refusal(server, 'quarantine'))
        self.advance(base.GRACE - 300)
        self.run_workers()
        self.assert_state(server, 'approved', 'SHUTOFF', locked=True)

        self.advance(301)
        self.run_workers()
        self.assert_state(server, 'trashed', 'SOFT_DELETED', locked=False)
        entry = self.call('GET', f'os-lifecycle/trash/{server["id"]}')
        self.assertEqual('admin', entry['server']['deleted_by'])
        self.assertIn('trash restore', self.refusal(server, 'release'))

        self.admin_does(server, 'restore', 'SHUTOFF')
        self.end_grace()
        self.assert_state(server, 'found', 'SHUTOFF', locked=False)
        self.assert_disk_whole(server)
        self.assertEqual(
            ['found', 'quarantined', 'approved', 'trashed', 'restored'],
            self.steps_announced())
        payload = self.events('lifecycle.orphan.approved')[0]['payload']
        self.assertEqual('1.0', payload['nova_object.version'])
        self.assertEqual('admin', payload['nova_object.data']['acted_by'])

    def test_the_trash_purges_it_in_the_end(self):
        server = self.approved()
        self.end_grace()
        self.advance(cloud.DAY + 1)
        self.run_workers()
        self.wait_gone(server)
        self.run_workers()
        self.assertEqual({}, self.findings())
        self.assertIsNone(store.get(self.ctxt, server['id']))

    def test_quarantine_alone_never_ends_in_the_trash(self):
        server = self.quarantined()
        self.advance(400 * cloud.DAY)
        self.scan()
        self.assert_state(server, 'quarantined', 'SHUTOFF', locked=True)

    def test_release_withdraws_the_approval(self):
        server = self.approved()
        finding = self.order(server, 'release')['orphan']
        self.assertEqual(
            ('admin', None), (finding['released_by'], finding['trash_at']))
        self.end_grace()
        self.assert_state(server, 'found', 'ACTIVE', locked=False)
        self.assertIsNone(self.show(server)['locked_reason'])
        log = self.call('GET', f'servers/{server["id"]}/os-instance-actions')
        self.assertLessEqual(
            {'orphanQuarantine', 'orphanApprove', 'orphanRelease'},
            {each['action'] for each in log['instanceActions']
             if each['user_id'] == 'admin'})

    def test_a_dry_run_changes_nothing(self):
        server = self.orphan()
        self.member(base.PROJECT, base.BOB)
        for action, body, status in (
            ('quarantine', {}, 'quarantined'), ('approve', {}, 'approved'),
            ('reassign', {'user_id': base.BOB}, 'cleared'),
            ('release', {}, 'found'),
        ):
            before = self.finding(server), self.show(server)
            announced = self.steps_announced()
            reply = self.order(server, action, {**body, 'dry_run': True}, 200)
            self.assertEqual(status, reply['orphan']['status'])
            self.assertEqual(before, (self.finding(server), self.show(server)))
            self.assertEqual(announced, self.steps_announced())
            if action in ('quarantine', 'approve'):
                self.order(server, action)
                self.wait(server, 'SHUTOFF')


class PowerAndLockTest(base.OrphanTestCase):

    def test_states_at_rest_are_locked_and_left_as_they_are(self):
        servers = {}
        for action, status in (
            ('os-stop', 'SHUTOFF'), ('pause', 'PAUSED'),
            ('suspend', 'SUSPENDED'), ('shelve', 'SHELVED_OFFLOADED'),
        ):
            servers[status] = self.boot()
            self.admin_does(servers[status], action, status)
        self.orphan(server=servers['PAUSED'])
        for status, server in servers.items():
            self.order(server, 'quarantine')
            self.assert_state(server, 'quarantined', status, locked=True)
            self.order(server, 'release')
            self.run_workers()
            self.assertIsNone(self.instance(server).task_state)
            self.assert_state(server, 'found', status, locked=False)
            self.order(server, 'quarantine')
            self.order(server, 'approve')
        self.end_grace()
        for server in servers.values():
            self.wait(server, 'SOFT_DELETED')
        self.run_workers()
        for server in servers.values():
            self.assert_state(server, 'trashed', 'SOFT_DELETED', locked=False)

    def test_a_running_server_in_error_is_stopped(self):
        server = self.boot()
        self.admin_does(server, 'os-resetState', 'ERROR', {'state': 'error'})
        self.quarantined(server=server)
        self.assertEqual([], self.running_on(server))

    def test_a_second_quarantine_keeps_the_earlier_power_state(self):
        server = self.quarantined()
        self.order(server, 'quarantine')
        self.order(server, 'release')
        self.assert_state(server, 'found', 'ACTIVE', locked=False)

    def test_release_while_it_is_still_stopping(self):
        server = self.orphan()
        with self.lost_cast('stop_instance') as cast:
            self.order(server, 'quarantine')
        note = self.order(server, 'release')['orphan']['note']
        self.assertIn('Waiting to start it', note)
        self.computes['host1'].manager.stop_instance(*cast.call_args[0], True)
        self.run_workers()
        self.assert_state(server, 'found', 'ACTIVE', locked=False)

    def test_a_stop_that_failed_is_tried_again(self):
        server = self.orphan()
        with mock.patch.object(self.DRIVER, 'power_off', side_effect=OSError):
            self.order(server, 'quarantine')
            self.wait(server, 'ACTIVE')
        self.run_workers()
        self.wait(server, 'SHUTOFF')

    def test_the_owners_lock_comes_back(self):
        server = self.boot()
        self.act(server, 'lock', {'locked_reason': 'mine'}, api=self.alice)
        bob = self.member(base.PROJECT, base.BOB)
        self.quarantined(server=server)
        self.act(server, 'unlock', status=403, api=bob)
        self.order(server, 'release')
        self.assert_state(server, 'found', 'ACTIVE', locked=True)
        self.assertEqual('mine', self.show(server)['locked_reason'])
        self.act(server, 'unlock', status=202, api=bob)

    def test_an_earlier_admin_lock_stays_even_in_the_trash(self):
        server = self.boot()
        self.admin_does(server, 'lock', body={'locked_reason': 'evidence'})
        self.approved(server=server)
        self.end_grace()
        self.advance(2 * cloud.DAY)
        self.run_workers()
        self.assert_state(server, 'trashed', 'SOFT_DELETED', locked=True)
        self.assertEqual('evidence', self.show(server)['locked_reason'])
        self.assertIn('still locked', self.finding(server)['note'])

    def test_a_later_admin_lock_is_not_ours_to_lift(self):
        for body in ({'locked_reason': 'evidence'}, None):
            self.keystone.add('user', base.ALICE)
            server = self.quarantined()
            self.admin_does(server, 'lock', body=body)
            self.order(server, 'quarantine')
            self.order(server, 'release')
            self.assert_state(server, 'found', 'ACTIVE', locked=True)

    def test_use_by_an_admin_withdraws_the_approval(self):
        server = self.quarantined()
        for action, status, word in (
            ('unlock', 'SHUTOFF', 'unlocked'),
            ('os-start', 'ACTIVE', 'started'),
        ):
            self.order(server, 'approve')
            self.admin_does(server, action, status)
            self.end_grace()
            self.assertEqual(status, self.wait(server, status)['status'])
            finding = self.finding(server)
            self.assertEqual('quarantined', finding['status'])
            self.assertIn(f'server was {word}', finding['note'])
            self.assertIn(word, self.refusal(server, 'approve'))
            self.order(server, 'quarantine')
            self.wait(server, 'SHUTOFF')

    def test_an_admins_delete_lifts_our_lock_so_that_it_can_be_purged(self):
        server = self.quarantined()
        self.call('DELETE', f'servers/{server["id"]}')
        self.run_workers()
        self.assert_state(server, 'trashed', 'SOFT_DELETED', locked=False)

    def test_unsettled_servers_are_refused(self):
        server = self.orphan()
        self.admin_does(server, 'rescue', 'RESCUE', {})
        self.assertIn('Unrescue', self.refusal(server, 'quarantine'))
        self.admin_does(server, 'unrescue', 'ACTIVE')
        with self.lost_cast('reboot_instance'):
            self.admin_does(server, 'reboot', body={'type': 'HARD'})
        self.assertIn('rebooting_hard', self.refusal(server, 'quarantine'))
        self.assertFalse(self.show(server)['locked'])

    def test_a_vtpm_that_needs_its_user_is_never_stopped_or_reassigned(self):
        server = self.orphan()
        self.member(base.PROJECT, base.BOB)
        instance = self.instance(server)
        instance.flavor.extra_specs = {'hw:tpm_version': '2.0'}
        instance.save()
        self.assertIn('vTPM', self.refusal(server, 'quarantine'))
        self.assertIn(
            'vTPM', self.refusal(server, 'reassign', {'user_id': base.BOB}))
        self.assert_state(server, 'found', 'ACTIVE', locked=False)

        instance.flavor.extra_specs['hw:tpm_secret_security'] = 'host'
        instance.save()
        self.order(server, 'quarantine')
        self.wait(server, 'SHUTOFF')

    def test_on_a_dead_host(self):
        server = self.orphan()
        self.fail_host('host1')
        note = self.order(server, 'quarantine')['orphan']['note']
        self.assertIn('host is down', note)
        self.assert_state(server, 'quarantined', 'ACTIVE', locked=True)
        self.recover_host('host1')
        self.run_workers()
        self.wait(server, 'SHUTOFF')

        self.fail_host('host1')
        self.order(server, 'release')
        self.assert_state(server, 'found', 'SHUTOFF', locked=False)
        self.recover_host('host1')
        self.run_workers()
        self.assert_state(server, 'found', 'ACTIVE', locked=False)

    def test_hand_over_waits_for_a_silent_host_but_not_a_fenced_one(self):
        server = self.orphan()
        with mock.patch('nova.servicegroup.api.API.service_is_up',
                        return_value=False):
            self.order(server, 'quarantine')
            self.order(server, 'approve')
            self.end_grace()
            self.assert_state(server, 'approved', 'ACTIVE', locked=True)
            self.fail_host('host1')
            self.run_workers()
        self.assert_state(server, 'trashed', 'SOFT_DELETED', locked=False)
        self.assert_disk_whole(server)


class NeverDestroyedTest(base.OrphanTestCase):

    def set_retention(self, seconds):
        self.call('PUT', f'os-lifecycle/retentions/{base.PROJECT}',
                  {'retention': {'seconds': seconds}})

    def test_approval_needs_a_trash_that_keeps_it(self):
        server = self.quarantined()
        self.set_retention(0)
        self.assertIn('retention', self.refusal(server, 'approve'))
        self.flags(reclaim_instance_interval=0)
        self.assertIn('trash is off', self.refusal(server, 'approve'))
        self.assert_state(server, 'quarantined', 'SHUTOFF', locked=True)

    def test_retention_that_fell_to_0_after_the_approval(self):
        server = self.approved()
        self.set_retention(0)
        self.end_grace()
        self.assert_state(server, 'approved', 'SHUTOFF', locked=True)
        self.assertIn('retention', self.finding(server)['note'])
        self.set_retention(60)
        self.run_workers()
        self.assert_state(server, 'trashed', 'SOFT_DELETED', locked=False)

    def test_a_server_that_was_never_scheduled(self):
        server = self.call('POST', 'servers', {'server': {
            'name': 'huge', 'imageRef': cloud.IMAGE, 'networks': 'none',
            'flavorRef': self._create_flavor(vcpu=1000)}},
            api=self.alice)['server']
        self.wait(server, 'ERROR')
        self.orphan(server=server)
        self.assertEqual(0, self.finding(server)['holds']['vcpus'])
        self.order(server, 'quarantine')
        self.assertIn('never launched', self.refusal(server, 'approve'))
        self.call('DELETE', f'servers/{server["id"]}')
        self.order(server, 'release', status=404)
        self.assertEqual({}, self.findings())


class OwnerIsCheckedAgainTest(base.OrphanTestCase):

    def test_by_each_action(self):
        server = self.orphan()
        self.keystone.add('user', base.ALICE)
        self.assertIn('exists again', self.refusal(server, 'quarantine'))
        self.assert_state(server, None, 'ACTIVE', locked=False)

        self.quarantined(server=server)
        self.keystone.add('user', base.ALICE)
        self.assertIn('exists again', self.refusal(server, 'approve'))
        self.assert_state(server, None, 'ACTIVE', locked=False)

        self.quarantined('project', server)
        self.keystone.add('project', base.PROJECT)
        self.order(server, 'release')
        self.assert_state(server, None, 'ACTIVE', locked=False)

    def test_at_the_end_of_the_grace_period(self):
        server = self.approved()
        self.keystone.add('user', base.ALICE)
        self.end_grace()
        self.assert_state(server, None, 'ACTIVE', locked=False)

    def test_before_a_stop_that_had_to_wait(self):
        server = self.orphan()
        self.fail_host('host1')
        self.order(server, 'quarantine')
        self.keystone.add('user', base.ALICE)
        self.recover_host('host1')
        with self.lost_cast('stop_instance') as stop:
            self.run_workers()
        stop.assert_not_called()
        self.assert_state(server, None, 'ACTIVE', locked=False)

    def test_by_a_scan(self):
        server = self.approved()
        self.keystone.add('user', base.ALICE)
        self.scan()
        self.assert_state(server, None, 'ACTIVE', locked=False)
        self.assertEqual('cleared', self.steps_announced()[-1])

    def test_a_project_that_is_back_without_the_user(self):
        server = self.approved('project')
        self.keystone.delete('user', base.ALICE)
        self.keystone.add('project', base.PROJECT)
        self.end_grace()
        self.assert_state(server, 'found', 'ACTIVE', locked=False)
        self.assertEqual('user_deleted', self.finding(server)['reason'])

    def test_without_keystone_only_release_goes_on(self):
        server = self.approved()
        self.keystone.interfere = lambda path: keystone.error(503, 'Away')
        self.end_grace()
        self.assert_state(server, 'approved', 'SHUTOFF', locked=True)
        self.assertIn('HTTP 503', self.finding(server)['note'])
        self.order(server, 'release')
        self.assertIn('503', self.refusal(server, 'quarantine', status=503))
        self.assert_state(server, 'found', 'ACTIVE', locked=False)


class PolicyTest(base.OrphanTestCase):

    def test_each_reason_has_its_own_policy(self):
        self.configure(orphan_project_deleted_policy='quarantine')
        server = self.orphan('user')
        self.assert_state(server, 'found', 'ACTIVE', locked=False)
        self.orphan('project', server)
        self.wait(server, 'SHUTOFF')
        self.assert_state(server, 'quarantined', 'SHUTOFF', locked=True)
        self.assertIsNone(self.finding(server)['quarantined_by'])

    def test_who_is_spared(self):
        self.configure(orphan_user_deleted_policy='quarantine')
        self.member(base.PROJECT, base.BOB)
        server = self.orphan()
        self.assert_state(server, 'found', 'ACTIVE', locked=False)

        self.configure(orphan_exempt_projects=[base.PROJECT])
        self.keystone.add('user', base.BOB, enabled=False)
        self.scan()
        self.assert_state(server, 'found', 'ACTIVE', locked=False)

        self.configure(orphan_exempt_projects=[])
        self.scan()
        self.wait(server, 'SHUTOFF')

        self.order(server, 'release')
        self.scan()
        self.assert_state(server, 'found', 'ACTIVE', locked=False)

    def test_a_role_granted_between_the_scan_and_the_quarantine(self):
        self.configure(orphan_user_deleted_policy='quarantine')
        with mock.patch.object(store, 'due', return_value=[]):
            server = self.orphan()
        self.member(base.PROJECT, base.BOB)
        self.run_workers()
        self.assert_state(server, 'found', 'ACTIVE', locked=False)
        self.assertTrue(self.finding(server)['reachable'])


class RaceTest(base.OrphanTestCase):

    def test_a_release_cannot_slip_into_a_hand_over(self):
        server = self.approved()
        replies = []

        def release(path):
            if path.endswith(base.ALICE):
                replies.append(self.request(
                    'POST', f'{base.ORPHANS}/{server["id"]}/action',
                    {'release': None}).status_code)

        self.keystone.interfere = release
        with mock.patch.object(cases, 'PATIENCE_SECONDS', 0):
            self.end_grace()
        self.assertEqual([409], replies)
        self.assert_state(server, 'trashed', 'SOFT_DELETED', locked=False)

    def test_a_worker_that_lost_its_lease_does_nothing_more(self):
        server = self.approved()

        def stall_until_released(path):
            if path.endswith(base.ALICE):
                self.keystone.interfere = lambda path: None
                self.advance(cases.LEASE_SECONDS + 1)
                with mock.patch.object(custody, 'unlock'), (
                        mock.patch.object(custody, 'start')):
                    self.order(server, 'release')

        self.keystone.interfere = stall_until_released
        self.end_grace()
        self.assert_state(server, 'found', 'SHUTOFF', locked=True)

    def test_a_start_during_the_last_check_wins(self):
        server = self.approved()

        def start(path):
            if path.endswith(base.ALICE):
                self.admin_does(server, 'os-start', 'ACTIVE')

        self.keystone.interfere = start
        self.end_grace()
        self.run_workers()
        self.assert_state(server, 'quarantined', 'ACTIVE', locked=True)

    def test_a_stop_just_before_our_lock_is_not_undone_by_release(self):
        server = self.orphan()
        lock = custody.lock

        def stop_first(context, instance):
            self.admin_does(server, 'os-stop', 'SHUTOFF')
            lock(context, instance)

        with mock.patch.object(custody, 'lock', stop_first):
            self.assertIn('try again', self.refusal(server, 'quarantine'))
        self.order(server, 'quarantine')
        self.order(server, 'release')
        self.assertIsNone(self.instance(server).task_state)
        self.assert_state(server, 'found', 'SHUTOFF', locked=False)

    def test_a_worker_finishes_for_an_api_that_died(self):
        server = self.orphan()
        with (mock.patch.object(cases, '_let_go'),
              mock.patch.object(custody, 'lock',
                                side_effect=exception.Forbidden)):
            self.order(server, 'quarantine', status=403)
        self.run_workers()
        self.assertFalse(self.show(server)['locked'])
        self.advance(cases.LEASE_SECONDS + 1)
        self.run_workers()
        self.assertTrue(self.wait(server, 'SHUTOFF')['locked'])

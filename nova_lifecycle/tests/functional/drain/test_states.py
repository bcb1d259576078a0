# SPDX-License-Identifier: Apache-2.0
"""Each kind of server leaves a drained host as it was."""

from nova.tests import fixtures as nova_fixtures

from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.drain import base
from nova_lifecycle.tests.functional import services

TRASH = 'os-lifecycle/trash'


class StatesTest(base.DrainTestCase):
    SHARED_STORAGE = False

    def kept(self, server):
        """Return what a move must leave alone."""
        instance = self.instance(server)
        return (instance.vm_state, instance.launched_at, instance.deleted_at,
                instance.locked, instance.disable_terminate,
                list(self.boots(server)),
                {key: value for key, value in instance.system_metadata.items()
                 if key.startswith(('lifecycle', 'shelved'))})

    def test_every_state_is_kept_and_the_service_can_be_deleted(self):
        self.flags(shelved_offload_time=-1)
        running = self.boot_with_port(
            host='host1', metadata={'lifecycle:protected': 'true'})
        self.settings(running, recovery='manual', api=self.admin_api)
        self.act(running, 'lock')
        held = self.boot_trashed()
        self.call('PUT', f'{TRASH}/{held["id"]}', {'server': {'held': True}})
        broken = self.boot_stopped()
        self.bring_to(broken, 'os-resetState', 'ERROR', {'state': 'error'})
        wanted = [
            (running, 'ACTIVE', 'live'),
            (self.boot_from_volume(host='host1'), 'ACTIVE', 'live'),
            (self.bring_to(self.boot(), 'pause', 'PAUSED'), 'PAUSED', 'live'),
            (self.boot_stopped(), 'SHUTOFF', 'cold'),
            (self.bring_to(self.boot(), 'shelve', 'SHELVED'), 'SHELVED',
             'cold'),
            (broken, 'ERROR', 'cold'), (held, 'SOFT_DELETED', 'cold')]
        before = [self.kept(server) for server, *_rest in wanted]
        self.delete_service(status=409)
        self.advance(60)
        self.flags(
            notify_on_state_change='vm_and_task_state', group='notifications')
        self.notifier.reset()

        plan = self.dry_run()
        self.assertEqual('enabled', self.service()['status'])
        job = self.empty()

        for (server, status, method), kept in zip(wanted, before, strict=True):
            host = self.assert_whole(server, status)
            self.assertEqual(kept, self.kept(server))
            for shown in (plan, job):
                entry = self.entry(shown, server)
                self.assertEqual(
                    (method, status, server is held),
                    (entry['method'], entry['arrives_as'], entry['trashed']))
            self.assertEqual(host, entry['destination'])
        self.assertEqual(
            {(server['id'], kept[0])
             for (server, *_rest), kept in zip(wanted, before, strict=True)},
            {(said['uuid'], said['state']) for event in self.events('instance')
             if (said := event['payload']['nova_object.data'])
             if event['event_type'] == 'instance.update'})
        self.assertEqual(
            [], [key for key in self.storage.disks if key[0] == 'host1'])
        self.assertEqual(set(), self.consumers('host1'))
        self.assertIn(job['id'], self.service()['disabled_reason'])
        self.delete_service()
        self.bring_to(held, 'restore', 'ACTIVE')
        self.assert_whole(held, 'ACTIVE')

    def test_a_server_with_lost_memory_moves_only_if_allowed(self):
        suspended = self.bring_to(self.boot(), 'suspend', 'SUSPENDED')
        rescued = self.bring_to(self.boot(), 'rescue', 'RESCUE')
        encrypted = self.boot()
        row = self.instance(encrypted)
        row.system_metadata['image_hw_firmware_type'] = 'uefi'
        row.system_metadata['image_hw_machine_type'] = 'q35'
        row.system_metadata['image_hw_mem_encryption'] = 'True'
        row.save()
        for job in (self.dry_run(), self.empty(status='incomplete')):
            for entry in job['servers']:
                self.assertEqual('skipped', entry['status'])
                self.assertIn('allow_reboot', entry['reason'])
        self.assertEqual(['host1'], self.boots(encrypted))

        plan = self.dry_run(allow_reboot=True)
        for job in (plan, self.empty(allow_reboot=True)):
            self.assertEqual(
                [('reboot', 'SHUTOFF'), ('live', 'ACTIVE'),
                 ('reboot', 'ACTIVE')],
                [(entry['method'], entry['arrives_as']) for entry in (
                    self.entry(job, server)
                    for server in (suspended, rescued, encrypted))])
        self.assert_whole(suspended, 'SHUTOFF')
        self.assert_whole(rescued, 'ACTIVE')
        host = self.assert_whole(encrypted, 'ACTIVE')
        self.assertEqual(['host1', host], self.boots(encrypted))

    def test_a_resize_to_or_from_the_host_is_its_owners_to_confirm(self):
        leaving, coming = self.boot(), self.boot('host2')
        self.bring_to(leaving, 'migrate', 'VERIFY_RESIZE', {'host': 'host3'})
        self.bring_to(coming, 'migrate', 'VERIFY_RESIZE', {'host': 'host1'})
        job = self.empty(status='waiting')
        for entry in job['servers']:
            self.assertIn('confirmed or reverted', entry['reason'])
        self.bring_to(leaving, 'revertResize', 'ACTIVE')
        self.run_until(
            job, lambda job: self.entry(job, leaving)['status'] == 'moved')
        self.call('DELETE', f'{base.DRAINS}/{job["id"]}', status=202)

        self.empty(confirm_resizes=True)
        for server in (leaving, coming):
            self.assert_whole(server, 'ACTIVE')
        self.delete_service()

    def test_a_record_that_was_never_closed_does_not_keep_the_service(self):
        server = self.boot()
        with self.lost_cast('live_migration') as cast:
            self.act(server, 'os-migrateLive', api=self.admin_api, body={
                'host': None, 'block_migration': 'auto'})
            self.until(lambda: cast.called)
        job = self.reason_holds(self.start_job(), server, 'busy (migrating)')
        self.bring_to(server, 'os-resetState', 'ACTIVE', {'state': 'active'})
        self.reason_holds(job, server, 'An earlier live-migration')
        self.advance(cloud.HOUR)
        self.run_until(job, lambda job: job['status'] == 'done')
        self.assert_whole(server, 'ACTIVE')
        self.delete_service()

    def test_a_released_server_gets_its_root_volume_back_where_it_went(self):
        self.useFixture(services.StrictNeutron(self.neutron))
        volumes = self.useFixture(services.StrictCinder(self.cinder))
        self.flags(trash_attachments='release', group='lifecycle')
        server = self.boot_from_volume(False, host='host1')
        self.call('DELETE', f'servers/{server["id"]}')
        self.wait_gone(server)
        root = nova_fixtures.CinderFixture.IMAGE_BACKED_VOL

        self.empty()
        self.assertFalse(self.exists(server))
        self.assertFalse(volumes.holders(root))
        self.delete_service()
        self.act(server, 'restore')
        self.assert_whole(server, 'ACTIVE')
        self.assertEqual([server['id']], list(volumes.holders(root)))

    def test_the_trash_waits_for_the_move_and_keeps_its_deadline(self):
        server = self.boot_trashed()
        with self.holding('finish_resize') as held:
            job = self.run_until(self.start_job(), lambda job: held)
        for action in ('restore', 'forceDelete'):
            self.act(server, action, status=409)
        self.assertEqual('SOFT_DELETED', self.show(server)['status'])
        held[0].deliver()
        self.settle(job)
        self.assert_whole(server, 'SOFT_DELETED')
        self.advance(cloud.DAY)
        self.until(lambda: self.run_workers() or not self.exists(server))
        self.assertEqual({}, self.storage.disks)

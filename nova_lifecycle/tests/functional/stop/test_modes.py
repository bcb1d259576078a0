# SPDX-License-Identifier: Apache-2.0
"""What each mode does on stop and suspend, and what is refused."""

from unittest import mock

from nova import objects
from nova.tests import fixtures as nova_fixtures
from oslo_utils.fixture import uuidsentinel as uuids

from nova_lifecycle.api import microversion
from nova_lifecycle.tests.functional import base as functional
from nova_lifecycle.tests.functional.stop import base

SHELVE = 'os_compute_api:os-shelve:shelve'
UNSHELVE = 'os_compute_api:os-shelve:unshelve'
VOLUME = uuids.data_volume


class ModesTest(base.PowerTestCase):

    def assert_retained(self, server, mode='auto'):
        self.stop(server, mode)
        self.assert_stopped_on_host(server)

    def test_auto_follows_the_flavor_then_the_option(self):
        plain = self.boot()
        gpu, database = (
            self.boot(flavorRef=self.flavor_with(
                {'lifecycle:stop_mode': mode}))
            for mode in ('offload', 'retain'))
        self.assert_retained(plain)
        self.stop(plain, 'auto', status=409)
        self.offload(gpu, mode='auto')

        self.set_options(stop_mode='offload')
        self.assert_retained(database)
        # Stopped already, and with a null body.
        self.act(plain, 'os-stop', headers=functional.VERSION_HEADER)
        self.wait_offloaded(plain)
        self.offload(database)

    def test_no_header_and_retain_keep_the_host(self):
        self.set_options(stop_mode='offload')
        server = self.boot(
            flavorRef=self.flavor_with({'lifecycle:stop_mode': 'offload'}))
        self.act(server, 'os-stop', 'stock Nova takes any value')
        self.assert_stopped_on_host(server)
        self.act(server, 'os-stop', status=409)
        self.start(server)
        self.assert_retained(server, 'retain')

    def test_bad_requests_change_nothing(self):
        server = self.boot()
        for action in ('os-stop', 'suspend'):
            (fault,) = self.act(
                server, action, {base.MODE: 'offload'}, 400).values()
            self.assertIn(microversion.HEADER, fault['message'])
            for body in (
                {base.MODE: 'Offload'}, {base.MODE: None}, {base.MODE: []},
                {'mode': 'offload'}, {base.ACCEPT_LOSS: 'false'}, 'offload',
                [], 0,
            ):
                self.act(server, action, body, 400,
                         headers=functional.VERSION_HEADER)
            self.act(server, action, None, 406,
                     headers={microversion.HEADER: '9.9'})
        self.assertIsNone(self.wait(server, 'ACTIVE')[base.TASK_STATE])

    def test_loss_is_named_and_has_to_be_accepted(self):
        self.set_options(stop_mode='offload')
        server = self.boot(flavorRef=self.flavor_with(ephemeral=1),
                           imageRef=self.image(hw_firmware_type='uefi'))
        self.assertRegex(self.stop_refused(409, server),
                         'ephemeral.*UEFI.*lifecycle:accept_loss')
        self.stop(server, 'auto', accept_loss=True)
        self.assert_stopped_on_host(server)
        self.offload(server, accept_loss=True)
        self.assert_starts_whole(server)

    def test_what_else_counts_as_a_loss(self):
        for word, fields in (
            ('UEFI', {'imageRef': self.image(hw_machine_type='virt-9.0')}),
            (None, {'imageRef': self.image(
                hw_firmware_type='uefi', hw_firmware_stateless='true')}),
            (None, {'flavorRef': self.flavor_with(swap=512)}),
        ):
            server = self.boot(**fields)
            if word:
                self.assertIn(word, self.stop_refused(409, server))
            else:
                self.offload(server)

    def test_shares_and_a_dead_host_cannot_be_accepted(self):
        self.set_options(stop_mode='offload')
        server = self.boot()
        self.force_down(server[base.HOST])
        self.assertIn(
            'host is down', self.stop_refused(409, server, accept_loss=True))
        self.force_down(server[base.HOST], down=False)

        self.assert_retained(server, 'retain')
        objects.ShareMapping(
            self.instance(server)._context, uuid=uuids.mapping,
            instance_uuid=server['id'], share_id=uuids.share, tag='tag',
            status='inactive', export_location='nfs:/share',
            share_proto='NFS').create()
        self.assertIn(
            'shares', self.stop_refused(409, server, accept_loss=True))
        self.stop(server, 'auto', status=409)
        self.assert_stopped_on_host(server)

    def test_snapshot_that_could_not_be_booted_is_not_relied_on(self):
        server = self.boot()
        with self.held_at(self.DRIVER, 'snapshot') as reached:
            self.stop(server)
            reached()
            # As where only the computes have the option.
            self.flags(verify_glance_signatures=True, group='glance')
        self.assert_stopped_on_host(server)
        self.assertIn(
            'signed', self.stop_refused(409, server, accept_loss=True))

    def test_suspend_keeps_memory_unless_told(self):
        self.set_options(stop_mode='offload')
        server = self.boot()
        self.assertIn(
            'memory', self.stop_refused(409, server, action='suspend'))
        self.stop(server, 'auto', action='suspend')
        self.wait(server, 'SUSPENDED')
        self.assertIn('memory', self.stop_refused(409, server))
        self.stop(server, 'auto', status=409)
        self.start(server, 'resume')

        self.offload(server, action='suspend', accept_loss=True)
        self.assert_starts_whole(server, action='resume')

    def test_guest_is_shut_down_cleanly_whatever_the_offload_time(self):
        server = self.boot()
        for seconds in (-1, 0, 3600):
            self.flags(shelved_offload_time=seconds)
            driver = self.driver(self.show(server)[base.HOST])
            with mock.patch.object(
                    driver, 'power_off', wraps=driver.power_off) as power_off:
                self.offload(server)
            self.assertEqual(60, power_off.call_args_list[0].args[1])
            self.assert_offloaded(server)
            self.assert_starts_whole(server)
        self.assertEqual(
            ['lifecycle.power.offloaded', 'lifecycle.power.started'] * 2,
            [event['event_type'] for event in self.events()][:4])

    def test_booted_from_volume(self):
        self.flags(shelved_offload_time=-1)
        server = self.boot_from_volume()
        driver = self.driver(server[base.HOST])
        with mock.patch.object(
                driver, 'power_off', wraps=driver.power_off) as power_off:
            self.offload(server)
        self.assertEqual(60, power_off.call_args_list[0].args[1])
        self.assert_offloaded(server, snapshots=0)
        self.start(server)
        self.assertEqual(
            [nova_fixtures.CinderFixture.IMAGE_BACKED_VOL],
            list(self.cinder.volume_ids_for_instance(server['id'])))

    def test_oldest_client_gets_address_and_volume_back_elsewhere(self):
        server = self.boot_with_port()
        url = f'servers/{server["id"]}/os-volume_attachments'
        for volume in (VOLUME, uuids.detached):
            self.call('POST', url, {'volumeAttachment': {
                'volumeId': volume, 'delete_on_termination': True}})
            self.notifier.wait_for_versioned_notifications(
                'instance.volume_attach.end', 1 + (volume != VOLUME),
                timeout=functional.PATIENCE)
        self.offload(server)
        self.call('DELETE', f'{url}/{uuids.detached}', api=self.api)
        self.assertEqual([], self.deleted_volumes)

        self.disable(server[base.HOST])
        shown = self.assert_starts_whole(server, api=self.client('2.1'))
        self.assertNotEqual(server[base.HOST], shown[base.HOST])
        self.assertEqual(server['addresses'], shown['addresses'])
        self.assertEqual(
            shown[base.HOST], self.ports(server)[0]['binding:host_id'])
        self.assertEqual(
            [VOLUME], list(self.cinder.volume_ids_for_instance(server['id'])))

        self.offload(server)
        self.act(server, 'forceDelete')
        self.assertEqual([VOLUME], self.deleted_volumes)

    def test_mark_does_not_outlive_its_shelve(self):
        # Not even where both launches fall in one second.
        self.advance(0)
        for server in (self.boot(), self.boot_from_volume()):
            self.offload(server)
            self.assertIn(
                'already', self.stop_refused(409, server, action='suspend'))
            self.start(server, 'unshelve')
            self.until(lambda: not self.snapshots())
            self.until(lambda server=server: any(
                event['payload']['nova_object.data']['uuid'] == server['id']
                for event in self.events('lifecycle.power.started')))
            self.act(server, 'shelve')
            self.wait_offloaded(server)
            self.act(server, 'os-start', status=409)
            self.act(server, 'resume', status=409)
            self.start(server, 'unshelve')

    def test_locks(self):
        server = self.boot()
        self.act(server, 'lock')
        self.assertIn('locked', self.stop_refused(409, server))
        self.offload(server, api=self.admin_api)
        self.act(server, 'os-start', status=409)
        self.act(server, 'forceDelete', status=409)
        self.assert_offloaded(server)
        self.act(server, 'unlock')
        self.assert_starts_whole(server)

    def test_policy(self):
        self.set_options(stop_mode='offload')
        server = self.boot()
        self.assertIn(self.request(
            'POST', f'servers/{server["id"]}/action',
            {'os-stop': {base.MODE: 'offload'}}, api=self.other_api,
            headers=functional.VERSION_HEADER).status_code, (403, 404))
        self.policy.set_rules({SHELVE: '!'}, overwrite=False)
        self.stop(server, status=403)
        self.assert_retained(server)
        self.start(server)

        self.policy.set_rules({SHELVE: '@', UNSHELVE: '!'}, overwrite=False)
        self.assert_retained(server)
        self.offload(server)
        self.act(server, 'os-start', status=403)

    def test_quota_holds_for_the_start(self):
        self.flags(count_usage_from_placement=True, cores=1, group='quota')
        server = self.offload(self.boot())
        self.boot()
        self.act(server, 'os-start', status=403)
        self.assert_offloaded(server)
        self.flags(cores=2, group='quota')
        self.assert_starts_whole(server)

# SPDX-License-Identifier: Apache-2.0
"""No reset strands a shelved server, and one that was has a way back."""

from unittest import mock

from nova.compute import manager
from nova.conductor import rpcapi as conductor_rpcapi

from nova_lifecycle.tests.functional.stop import base

MANAGER = manager.ComputeManager


class StrandingTest(base.PowerTestCase):

    def assert_no_reset(self, server, way_out):
        def states():
            instance = self.instance(server)
            return instance.vm_state, instance.task_state

        before = states()
        for state in ('active', 'error'):
            self.assertIn(way_out, self.refused(
                409, 'POST', f'servers/{server["id"]}/action',
                {'os-resetState': {'state': state}}))
        self.assertEqual(before, states())

    def shelve(self, server):
        self.act(server, 'shelve')
        self.wait_offloaded(server)
        return server

    def test_reset_is_refused_at_each_step_of_a_stop_and_a_start(self):
        server = self.boot()
        with self.held_at(self.DRIVER, 'snapshot') as reached:
            self.stop(server)
            reached()
            self.assert_no_reset(server, 'Wait')
        self.wait_offloaded(server)
        self.assert_no_reset(server, 'Start or unshelve')
        with self.held_at(MANAGER, '_prep_block_device') as reached:
            self.act(server, 'os-start')
            reached()
            self.assert_no_reset(server, 'Wait')
        self.wait(server, 'ACTIVE')
        with self.held_at(MANAGER, '_terminate_volume_connections') as reached:
            self.stop(server)
            reached()
            self.advance(301)
            self.assertIsNone(self.disk(server))
            self.assert_no_reset(server, 'Wait')
        self.wait_offloaded(server)
        self.assert_starts_whole(server)
        self.act(server, 'os-resetState', {'state': 'error'},
                 api=self.admin_api)
        self.wait(server, 'ERROR')

    def test_shelved_by_hand_always_has_a_way_out(self):
        self.flags(shelved_offload_time=-1)
        server = self.boot()
        self.act(server, 'shelve')
        self.wait(server, 'SHELVED')
        self.assert_no_reset(server, 'Unshelve')
        with self.lost_cast('shelve_offload_instance'):
            self.act(server, 'shelveOffload', api=self.admin_api)
        self.advance(301)
        self.assert_no_reset(server, 'unshelve')
        self.act(server, 'unshelve', status=409)
        self.wait_offloaded(server)
        self.assert_no_reset(server, 'Unshelve')

        with mock.patch.object(
                conductor_rpcapi.ComputeTaskAPI, 'unshelve_instance') as cast:
            self.act(server, 'unshelve')
        self.assert_no_reset(server, 'Wait')
        self.advance(301)
        self.assert_no_reset(server, 'unshelve it again')
        shown = self.assert_starts_whole(server, action='unshelve')
        self.wire.interfere = lambda message: not message.deliver()
        conductor_rpcapi.ComputeTaskAPI().unshelve_instance(
            *cast.call_args.args, **cast.call_args.kwargs)
        self.assertEqual('ACTIVE', self.show(server)['status'])
        self.assertEqual([shown[base.HOST]], self.running_on(server))

    def test_half_offloaded_by_hand_is_not_powered_on_without_its_disk(self):
        server = self.boot()
        with self.killed_at(
                MANAGER, '_terminate_volume_connections', error=OSError):
            self.act(server, 'shelve')
        self.wait(server, 'SHELVED')
        self.assertIsNone(self.disk(server))
        self.assert_no_reset(server, 'Unshelve')
        self.act(server, 'unshelve')
        self.until(lambda: not self.instance(server).task_state)
        self.assertEqual(base.OFFLOADED, self.show(server)['status'])
        self.assertIn('Unshelve it again', self.reason(server))
        self.assert_offloaded(server)
        self.assert_starts_whole(server, action='unshelve')

    def test_an_old_copy_on_the_host_is_not_booted_for_the_snapshot(self):
        server = self.boot()
        for leave in (self.offload, self.shelve):
            leave(server)
            self.disable('host1')
            self.storage.disks['host2', server['id']] = 'an old copy'
            self.assert_starts_whole(server, action='unshelve')

    def test_stranded_server_comes_back_with_its_data(self):
        server = self.boot()
        for leave, vm_state, task, action in (
            (self.offload, 'active', None, 'os-start'),
            (self.offload, 'error', 'rebooting_hard', 'unshelve'),
            (self.shelve, 'active', 'rebooting_hard', 'os-start'),
            (self.shelve, 'error', None, 'unshelve'),
        ):
            self.strand(leave(server), vm_state, task)
            self.run_workers()
            for refused, body in (('reboot', {'type': 'HARD'}),
                                  ('reboot', {'type': 'SOFT'}),
                                  ('os-resetState', {'state': 'active'}),
                                  ('suspend', None), ('os-stop', None)):
                self.assertIn('Start or unshelve', str(
                    self.act(server, refused, body, 409, self.admin_api)))
            self.assert_starts_whole(server, action=action)

        on_volume = self.shelve(self.boot_from_volume())
        self.strand(on_volume, 'error', 'unshelving')
        self.act(on_volume, 'os-start', status=409)
        self.act(on_volume, 'lock', {'locked_reason': 'no'})
        self.advance(301)
        self.act(on_volume, 'unshelve', status=409)
        self.assertEqual('error', self.instance(on_volume).vm_state)
        self.start(on_volume, api=self.admin_api)

        # With no snapshot on record, Nova would boot a blank disk.
        self.strand(self.shelve(server), 'error')
        instance = self.instance(server)
        del instance.system_metadata['shelved_image_id']
        instance.save()
        self.assertIn('no snapshot', str(
            self.act(server, 'os-start', status=409)))

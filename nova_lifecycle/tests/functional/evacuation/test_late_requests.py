# SPDX-License-Identifier: Apache-2.0
"""A request waits in a host's queue, the server moves on, and it arrives."""

import contextlib

from nova_lifecycle.tests.functional.evacuation import base


class LateRequestTest(base.EvacuationTestCase):

    def setUp(self):
        super().setUp()
        self.flags(shelved_offload_time=-1)

    @contextlib.contextmanager
    def queued(self, method):
        """Hold back the next cast of a method; yield a list that gets it."""
        held = []
        self.wire.interfere = lambda cast: (
            cast.method == method and not held.append(cast))
        yield held
        self.until(lambda: held, method)
        self.wire.interfere = None

    def do(self, server, action, status, body=None):
        self.act(server, action, body, api=self.admin_api)
        return self.wait(server, status)

    def ask(self, server, action, method, body=None):
        with self.queued(method) as held:
            self.act(server, action, body, api=self.admin_api)
        return held[0]

    def test_a_host_that_returns_runs_nothing_for_servers_that_left(self):
        casts, servers = [], []
        for first, action, method, body in (
            (('shelve', 'SHELVED'), 'shelveOffload',
             'shelve_offload_instance', None),
            (('suspend', 'SUSPENDED'), 'resume', 'resume_instance', None),
            (None, 'reboot', 'reboot_instance', {'type': 'HARD'}),
            (None, 'rescue', 'rescue_instance', None),
            (None, 'os-stop', 'stop_instance', None),
        ):
            server = self.boot()
            if first:
                self.do(server, *first)
            casts.append(self.ask(server, action, method, body))
            servers.append(server)
        self.fail_host('host1')
        self.empty()
        for server in servers:
            status = self.show(server)['status']
            if status != 'ACTIVE':
                self.do(server, 'unshelve' if status == 'SHELVED'
                        else 'os-start', 'ACTIVE')
        self.recover_host('host1')

        for cast in casts:
            cast.deliver()

        for server in servers:
            self.assert_moved(server)

    def test_a_late_revert_leaves_the_server_where_the_job_put_it(self):
        server = self.boot('host2')
        self.set_enabled('host3', False)
        self.do(server, 'migrate', 'VERIFY_RESIZE')
        self.set_enabled('host3', True)
        self.set_enabled('host2', False)
        revert = self.ask(server, 'revertResize', 'revert_resize')
        self.fail_host('host1')
        self.empty(status='incomplete')
        self.do(server, 'os-resetState', 'ERROR', {'state': 'error'})
        self.empty()
        self.recover_host('host1')

        revert.deliver()

        self.do(server, 'reboot', 'ACTIVE', {'type': 'HARD'})
        self.assertEqual('host3', self.assert_moved(server))
        self.advance(301)
        self.run_workers()
        self.assertEqual({}, self._get_allocations_by_provider_uuid(
            self._get_provider_uuid_by_host('host2')))

    def test_a_cast_that_comes_again_does_nothing(self):
        with self.queued('build_and_run_instance') as held:
            server = self.call('POST', 'servers', {'server': {
                'name': 'web', 'imageRef': base.base.IMAGE, 'host': 'host1',
                'flavorRef': self.flavor, 'networks': 'none'}})['server']
        (build,) = held
        build.deliver()
        self.wait(server, 'ACTIVE')
        self.storage.disks[None, server['id']] = server['id']
        self.do(server, 'shelve', 'SHELVED')
        offload = self.ask(server, 'shelveOffload', 'shelve_offload_instance')
        offload.deliver()
        schedule = self.ask(
            server, 'unshelve', 'unshelve_instance', {'host': 'host1'})
        with self.queued('unshelve_instance') as held:
            schedule.deliver()
        (unshelve,) = held
        unshelve.deliver()
        self.wait(server, 'ACTIVE')
        boots = list(self.boots(server))

        for cast in (build, offload, schedule, unshelve):
            cast.deliver()

        self.assertEqual(boots, self.boots(server))
        self.assert_moved(server, source='host2')

    def test_a_task_that_was_asked_for_again_is_run_once(self):
        server = self.boot_stopped()
        first = self.ask(server, 'os-start', 'start_instance')
        self.do(server, 'os-resetState', 'ACTIVE', {'state': 'active'})
        self.do(server, 'os-stop', 'SHUTOFF')
        self.advance(5)
        second = self.ask(server, 'os-start', 'start_instance')

        first.deliver()
        self.assertEqual([], self.running_on(server))
        second.deliver()
        self.assertEqual(['host1'], self.running_on(server))

    def test_a_delete_that_was_called_off_destroys_nothing(self):
        server = self.boot()
        delete = self.ask(server, 'forceDelete', 'terminate_instance')
        self.do(server, 'os-resetState', 'ACTIVE', {'state': 'active'})

        delete.deliver()

        self.assert_untouched(server)
        self.assert_disk_whole(server)

    def test_a_revert_whose_second_cast_is_lost_is_finished(self):
        self.storage.shared = False
        server = self.boot()
        self.do(server, 'migrate', 'VERIFY_RESIZE')
        self.ask(server, 'revertResize', 'finish_revert_resize')
        self.advance(base.base.DAY)
        self.act(server, 'os-resetState', {'state': 'error'}, 409,
                 self.admin_api)
        self.refused(409, 'DELETE', f'servers/{server["id"]}')

        self.run_workers()

        self.assertEqual('host1', self.assert_moved(server, source='host2'))


class FailedMoveTest(base.EvacuationTestCase):

    def test_a_host_that_returns_takes_its_ports_and_volumes_back(self):
        self.flags(evacuation_max_attempts=1, group='lifecycle')
        self.neutron.default_port = {
            **self.neutron.default_port, 'tenant_id': self.api.project_id}
        server = self.boot_from_volume(
            networks=[{'uuid': self.neutron.network_1['id']}])
        self.fail_host('host1')
        self.fail_spawns()
        self.empty(status='incomplete')
        (port,) = self.ports(server)
        self.assertNotEqual('host1', port['binding:host_id'])

        self.recover_host('host1')

        (port,) = self.ports(server)
        (attachment,) = self.cinder.volume_to_attachment[
            self.cinder.IMAGE_BACKED_VOL].values()
        self.assertEqual(('host1', 'host1'), (
            port['binding:host_id'], attachment['connector']['host']))

# SPDX-License-Identifier: Apache-2.0
"""A disk is given up only when every host that may see it has said no."""

from unittest import mock

import oslo_messaging as messaging
from oslo_utils import uuidutils

from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.evacuation import on_host
from nova_lifecycle.tests.functional.evacuation import base


class UnknownDiskTest(base.EvacuationTestCase):
    """host1 and host2 share storage, and host3 keeps its own disks."""

    def setUp(self):
        super().setUp()
        self.storage.key = lambda host, uuid: (
            host if host == 'host3' else None, uuid)

    def stale_mount(self):
        return mock.patch.object(
            self.driver('host2'), 'instance_on_disk',
            side_effect=OSError('stale NFS'))

    def down(self):
        return mock.patch(
            'nova.servicegroup.api.API.service_is_up',
            lambda api, service: service['host'] == 'host3')

    def silent(self):
        return mock.patch.object(
            on_host.Endpoint, '_manager', create=True,
            new=property(self._all_but_host2))

    @staticmethod
    def _all_but_host2(endpoint):
        service = vars(endpoint)['_manager']
        if service.host == 'host2':
            raise messaging.MessagingTimeout('No reply')
        return service

    def assert_waits(self, report, server, *words):
        entry = self.entry(report, server)
        self.assertEqual(('waiting', []), (entry['status'], entry['loses']))
        for each in words:
            self.assertIn(each, entry['reason'])

    def test_server_waits_for_the_one_host_that_has_not_said_no(self):
        server = self.boot()
        self.fail_host('host1')
        job = self.start_job(accept_disk_loss=True)
        for fault in (self.stale_mount, self.silent, self.down):
            with fault():
                for report in (self.dry_run(accept_disk_loss=True),
                               self.settle(job, 'waiting')):
                    self.assert_waits(report, server, 'host2', 'forced down')
            self.assert_untouched(server)
        self.settle(job)
        self.assertEqual('host2', self.assert_moved(server))

    def test_resize_is_not_confirmed_while_a_host_is_in_doubt(self):
        server = self.boot('host3')
        self.act(server, 'migrate', {'host': 'host1'}, api=self.admin_api)
        self.wait(server, 'VERIFY_RESIZE')
        self.fail_host('host1')
        with self.stale_mount():
            job = self.empty(status='waiting')
            self.assert_waits(job, server, 'host2')
        self.assertEqual('VERIFY_RESIZE', self.show(server)['status'])
        self.assertIn(('host3', server['id']), self.storage.disks)

    def test_fencing_the_host_in_doubt_is_the_way_out(self):
        server = self.boot()
        self.fail_host('host1')
        with self.stale_mount():
            job = self.empty(status='waiting', accept_disk_loss=True)
            self.fail_host('host2')
            self.settle(job)
        self.assertEqual(['root'], self.entry(self.job(job), server)['loses'])

    def test_old_and_new_services_side_by_side(self):
        server = self.boot()
        self.fail_host('host1')

        def old_conductor_asks(host):
            cell, _host = hosts.find(self.ctxt, host)
            return rpc.compute(cell, host).call(
                cell, 'find_disks', server_ids=[server['id']])

        self.assertEqual([], old_conductor_asks('host3'))
        self.assertEqual([server['id']], old_conductor_asks('host2'))
        with self.stale_mount():
            self.assertEqual([server['id']], old_conductor_asks('host2'))

        with base.released_plugin():
            with mock.patch.object(storage, 'look_for_disks', return_value={
                server['id']: False,
            }):
                job = self.empty(status='waiting', accept_disk_loss=True)
            self.assert_waits(job, server, 'host2, host3', 'current plugin')
            self.settle(job)
        self.assertEqual('host2', self.assert_moved(server))

    def test_host_of_500_is_asked_about_in_batches_that_need_no_lookups(self):
        server = self.boot()
        cell, _host = hosts.find(self.ctxt, 'host2')
        template = self.instance(server)
        ids = [uuidutils.generate_uuid() for _ in range(500)]
        for uuid in ids:
            type(template)(
                cell, uuid=uuid, host='host1', image_ref=template.image_ref,
                project_id=template.project_id, flavor=template.flavor,
            ).create()
        self.storage.disks.update({(None, uuid): '' for uuid in ids[::2]})
        with base.counting_sql() as statements, self.recording(
            on_host.Endpoint, 'look_for_disks',
        ) as calls:
            answers = storage.ask_about_disks(cell, {'host2': ids})
        self.assertEqual(
            {uuid: uuid in ids[::2] for uuid in ids}, answers['host2'].seen)
        self.assertEqual(
            [50] * 10, [len(call['server_ids']) for call in calls])
        self.assertLess(len(statements), 150)

# SPDX-License-Identifier: Apache-2.0
"""An operator's commands for a dead host, on real services."""

import json
import os
import subprocess

from nova_lifecycle.tests.sandbox import base


class EvacuationTest(base.SandboxTestCase):

    def evacuation(self, *args):
        return self.run_openstack('host', 'evacuation', *args, cloud='admin')

    def assert_elsewhere(self, server, status):
        self.wait_until(lambda: self.admin.compute.get_server(
            server.id).compute_host != 'host1')
        self.wait_for_status(server, status)

    def test_job_keeps_disks_unless_told_otherwise(self):
        shared = self.create_server(host='host1')
        local = self.create_server(host='host1', flavor=self.create_flavor(
            {'sandbox:local_disk': 'true', 'lifecycle:priority': '1'}))
        trashed = self.create_server(host='host1')
        self.admin.compute.delete_server(trashed)
        self.wait_for_status(trashed, 'SOFT_DELETED')
        (local_boot,) = self.boots(local)
        self.fail_host('host1')

        dry = self.evacuation('create', 'host1', '--dry-run')
        self.assertIn('accept_disk_loss', dry.stdout, dry.stderr)

        done = self.evacuation('create', 'host1', '--wait', '-f', 'json')
        self.assertEqual(1, done.returncode, done.stderr)
        self.assertIn('2 of 3 servers were left on host1', done.stderr)
        # The trash gives way while a live server is left.
        self.assertEqual(
            [(local.id, 'skipped'), (shared.id, 'moved'),
             (trashed.id, 'skipped')],
            [(each['id'], each['status'])
             for each in json.loads(done.stdout)['servers']])
        self.assert_elsewhere(shared, 'ACTIVE')
        first, second = self.boots(shared)
        self.assertEqual(first.disk, second.disk)

        # The destination reads the image with the job's own token.
        done = self.evacuation(
            'create', 'host1', '--wait', '--accept-disk-loss-for', local.id)
        self.assertEqual(0, done.returncode, done.stderr)
        self.assert_elsewhere(local, 'ACTIVE')
        self.assertNotEqual(local_boot.disk, self.boots(local)[-1].disk)
        self.assert_elsewhere(trashed, 'SOFT_DELETED')
        self.assertEqual(1, len(self.boots(trashed)))

        listed = self.evacuation('list', '--limit', '2', '-f', 'json')
        self.assertEqual(
            ['done', 'incomplete'],
            [job['Status'] for job in json.loads(listed.stdout)])
        self.assertIn(
            'already ended', self.evacuation('cancel', 'host1').stderr)

    def test_novas_own_call_through_both_clients(self):
        first, second = (self.create_server(host='host1') for _ in range(2))
        self.fail_host('host1')
        self.openstack('server', 'evacuate', first.id, cloud='admin')
        settings = self.sandbox.paths.load()
        subprocess.run(
            [base.SCRIPTS / 'nova', '--os-compute-api-version', '2.94',
             'evacuate', second.id],
            check=True, capture_output=True, timeout=base.TIMEOUT, env={
                'PATH': os.defpath, 'OS_AUTH_URL': settings.url('keystone'),
                'OS_USERNAME': 'admin', 'OS_PASSWORD': settings.password,
                'OS_PROJECT_NAME': 'admin', 'OS_USER_DOMAIN_ID': 'default',
                'OS_PROJECT_DOMAIN_ID': 'default'})
        self.assert_elsewhere(first, 'SHUTOFF')
        self.assertEqual(1, len(self.boots(first)))
        self.assert_elsewhere(second, 'ACTIVE')

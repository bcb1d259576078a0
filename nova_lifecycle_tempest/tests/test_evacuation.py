# SPDX-License-Identifier: Apache-2.0
"""Host evacuation."""

import shlex
import subprocess

from tempest import config
from tempest.lib import decorators
from tempest.lib import exceptions

from nova_lifecycle_tempest.tests import base

CONF = config.CONF


class EvacuationNegativeTest(base.LifecycleTest):

    feature = 'evacuation'

    @decorators.attr(type=['negative'])
    @decorators.idempotent_id('c1e8668c-7e4f-4043-af2f-4cd398bb13f4')
    def test_host_that_is_not_forced_down(self):
        server_id = self.boot()
        host = self.show(server_id)[base.HOST]
        self.assertRaises(
            exceptions.Conflict, self.admin_client.create_evacuation,
            host=host)
        self.assertEqual(host, self.show(server_id)[base.HOST])

    @decorators.attr(type=['negative'])
    @decorators.idempotent_id('45ee5a55-c09d-4106-a1e5-282bd3e08e42')
    def test_unknown_host(self):
        self.assertRaises(
            exceptions.NotFound, self.admin_client.create_evacuation,
            host='no-such-host')

    @decorators.attr(type=['negative'])
    @decorators.idempotent_id('972aaa25-495b-4271-b6b1-3329296a7669')
    def test_members_are_refused(self):
        self.assertRaises(
            exceptions.Forbidden, self.client.create_evacuation,
            host='no-such-host')
        self.assertRaises(exceptions.Forbidden, self.client.list_evacuations)


@decorators.serial
class EvacuationTest(base.LifecycleTest):
    """Kills a host, so it runs only where the options name one."""

    feature = 'evacuation'
    # For forced_down; and services are still named by host, not by ID.
    min_microversion = '2.11'
    max_microversion = '2.52'

    @classmethod
    def skip_checks(cls):
        super().skip_checks()
        options = CONF.nova_lifecycle
        if not all((options.evacuation_host, options.fence_command,
                    options.unfence_command)):
            raise cls.skipException('No host may be fenced')

    def run_command(self, command):
        subprocess.run(
            shlex.split(command), check=True, timeout=self.build_timeout)

    def force_down(self, host, down):
        self.os_admin.services_client.update_forced_down(
            host=host, binary='nova-compute', forced_down=down)

    def fence(self, host):
        self.addCleanup(self.unfence, host)
        self.run_command(CONF.nova_lifecycle.fence_command)
        self.force_down(host, True)

    def unfence(self, host):
        def is_accepted():
            # Nova refuses until the host has cleaned up after the moves.
            try:
                self.force_down(host, False)
            except exceptions.BadRequest:
                return False
            return True

        self.run_command(CONF.nova_lifecycle.unfence_command)
        self.wait_until(is_accepted, f'{host} to return')

    @decorators.attr(type='slow')
    @decorators.idempotent_id('19ebab3c-7aeb-45ae-adec-aacaffe5ea19')
    def test_host_is_emptied_and_power_states_are_kept(self):
        host = CONF.nova_lifecycle.evacuation_host
        running, stopped = (
            self.boot(self.os_admin, availability_zone=f':{host}')
            for _ in range(2))
        self.stop(stopped)
        addresses = self.addresses(running)
        self.fence(host)

        plan = self.admin_client.create_evacuation(
            host=host, dry_run=True)['evacuation']
        self.assertLessEqual(
            {running, stopped}, {server['id'] for server in plan['servers']})
        self.assertEqual(host, self.show(running)[base.HOST])

        job = self.admin_client.create_evacuation(host=host)['evacuation']

        def is_over():
            job.update(
                self.admin_client.show_evacuation(job['id'])['evacuation'])
            return job['status'] not in ('running', 'waiting')

        self.wait_until(is_over, 'the evacuation to end')
        moves = {server['id']: server for server in job['servers']}
        for server_id, status in ((running, 'ACTIVE'), (stopped, 'SHUTOFF')):
            self.assertEqual('moved', moves[server_id]['status'], job)
            self.wait_for_status(server_id, status)
            now_on = self.show(server_id)[base.HOST]
            self.assertNotEqual(host, now_on)
            self.assertEqual(moves[server_id]['destination'], now_on)
        self.assertEqual(addresses, self.addresses(running))

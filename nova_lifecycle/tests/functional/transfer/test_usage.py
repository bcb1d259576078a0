# SPDX-License-Identifier: Apache-2.0
"""Each project is charged for the hours in which a server was its own."""

from unittest import mock

from nova.db.main import api as db

from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.tests.functional import base as functional
from nova_lifecycle.tests.functional.transfer import base

OLD, NEW = base.OLD, base.NEW
HOUR = functional.HOUR
SINCE = 'start=2000-01-01T00:00:00'


class UsageTest(base.TransferTestCase):

    def setUp(self):
        super().setUp()
        self.flags(response_validation='error', group='api')
        self.server = self.boot(networks='none')
        self.advance(10 * HOUR)

    def charged(self):
        """Return each entry's project, hours and state; one entry a page."""
        entries, marker = [], ''
        while projects := self.call(
            'GET', f'os-simple-tenant-usage?{SINCE}&detailed=1&limit=1'
            f'{marker}', api=self.admin_api,
        )['tenant_usages']:
            (each,) = projects[0]['server_usages']
            entries.append(
                (each['tenant_id'], round(each['hours'], 1), each['state']))
            marker = f'&marker={each["instance_id"]}'
        return sorted(entries, key=lambda each: each[1])

    def test_there_and_back(self):
        self.transfer(self.server)
        self.wait(self.server, 'ACTIVE')
        self.advance(2 * HOUR)
        self.assertEqual(
            [(NEW, 2, 'active'), (OLD, 10, 'terminated')], self.charged())
        (hers,) = self.call(
            'GET', f'os-simple-tenant-usage/{OLD}?{SINCE}', api=self.alice,
        )['tenant_usage']['server_usages']
        self.assertEqual(
            (self.server['name'], self.server['flavor']['original_name']),
            (hers['name'], hers['flavor']))
        self.assertNotEqual(self.server['id'], hers['instance_id'])
        self.assertEqual([], self.call(
            'GET', 'servers?changes-since=2000-01-01T00:00:00Z',
            api=self.alice)['servers'])

        self.transfer(self.server, user_id=base.ALICE, project_id=OLD)
        self.wait(self.server, 'ACTIVE')
        self.advance(HOUR)
        self.assertEqual([(OLD, 1, 'active'), (NEW, 2, 'terminated'),
                          (OLD, 10, 'terminated')], self.charged())
        db.archive_deleted_rows(self.instance(self.server).obj_context, 1000)
        self.assertEqual([(OLD, 1, 'active')], self.charged())

    def test_no_project_pays_for_the_trash(self):
        def trash_for_an_hour():
            self.call('DELETE', f'servers/{self.server["id"]}')
            self.wait(self.server, 'SOFT_DELETED')
            self.advance(HOUR)

        def restore_for(hours):
            self.act(self.server, 'restore')
            self.wait(self.server, 'ACTIVE')
            self.advance(hours * HOUR)

        trash_for_an_hour()
        restore_for(3)
        trash_for_an_hour()
        self.transfer(self.server)
        self.advance(HOUR)
        self.api = self.carol
        restore_for(2)
        self.assertEqual(
            [(NEW, 2, 'active'), (OLD, 13, 'terminated')], self.charged())

    def test_a_step_that_is_repeated_charges_once(self):
        swap, failed = servers.swap, []

        def fail_once(*args, **values):
            if 'project_id' in values and not failed:
                failed.append(True)
                raise OSError()
            return swap(*args, **values)

        with mock.patch.object(servers, 'swap', fail_once):
            self.transfer(self.server)
        self.assertTrue(failed)
        self.wait(self.server, 'ACTIVE')
        self.advance(HOUR)
        self.assertEqual(
            [(NEW, 1, 'active'), (OLD, 10, 'terminated')], self.charged())

# SPDX-License-Identifier: Apache-2.0
"""What a stop would do is known beforehand, and is what it then does."""

from nova_lifecycle.api import microversion
from nova_lifecycle.tests.functional.stop import base


class OutlookTest(base.PowerTestCase):

    def outlook(self, server):
        return self.settings(server)['stop_outlook']

    def test_it_foretells_auto_and_the_refusals(self):
        plain = self.boot()
        scratch = self.boot(flavorRef=self.flavor_with(ephemeral=1))
        self.assertEqual({'auto': 'retain', 'losses': [], 'obstacles': []},
                         self.outlook(plain))

        self.set_options(stop_mode='offload')
        self.assertEqual('offload', self.outlook(plain)['auto'])
        self.offload(plain, mode='auto')
        self.assertIsNone(self.outlook(plain))
        self.assertEqual(
            {'auto': 'retain', 'losses': ['ephemeral_disk'], 'obstacles': []},
            self.outlook(scratch))
        self.stop(scratch, status=409)

        self.force_down(self.instance(scratch).host)
        self.assertEqual(['host_down'], self.outlook(scratch)['obstacles'])
        self.assertNotIn('stop_outlook', self.call(
            'GET', f'/os-lifecycle/servers/{plain["id"]}',
            headers={microversion.HEADER: '1.6'})['server'])

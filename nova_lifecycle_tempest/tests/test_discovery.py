# SPDX-License-Identifier: Apache-2.0
"""The microversion."""

from tempest.lib import decorators
from tempest.lib import exceptions

from nova_lifecycle_tempest import client
from nova_lifecycle_tempest.tests import base


class DiscoveryTest(base.LifecycleTest):

    create_default_network = False

    @decorators.idempotent_id('c4ebab3e-9a51-4f46-8418-d9e9a22e3d5d')
    def test_version_is_echoed(self):
        header = client.VERSION_HEADER.lower()
        reply = self.client.discover(version=None)
        self.assertEqual('1.0', reply['version']['min_version'])
        self.assertEqual('1.0', reply.response[header])
        self.assertIn(header, reply.response['vary'].lower())
        self.assertEqual(
            reply['version']['max_version'],
            self.client.discover('latest').response[header])

    @decorators.attr(type=['negative'])
    @decorators.idempotent_id('6974e181-c095-413d-be35-04d0e035d05c')
    def test_bad_versions(self):
        self.assertRaises(exceptions.BadRequest, self.client.discover, 'one')
        self.assertRaises(
            exceptions.NotAcceptable, self.client.discover, '99.0')

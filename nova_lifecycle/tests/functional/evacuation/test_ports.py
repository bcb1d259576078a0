# SPDX-License-Identifier: Apache-2.0
"""What an evacuation writes to Neutron."""

import copy

import fixtures
from nova import objects

from nova_lifecycle.tests.functional.evacuation import base


class PortTest(base.EvacuationTestCase):

    def setUp(self):
        super().setUp()
        self.neutron.default_port = {
            **self.neutron.default_port, 'tenant_id': self.api.project_id}
        self.server = self.boot(
            networks=[{'uuid': self.neutron.network_1['id']}])
        self.fail_host('host1')
        self.writes = []
        update = self.neutron.update_port

        def recorded(port_id, body):
            self.writes.append(copy.deepcopy(body['port']))
            return update(port_id, body)
        self.useFixture(
            fixtures.MockPatchObject(self.neutron, 'update_port', recorded))

    def test_a_job_binds_a_port_in_one_write(self):
        self.empty()

        host = self.assert_moved(self.server)
        self.assertEqual(
            [host], [each['binding:host_id'] for each in self.writes])
        # What told the destination so must not outlast the move.
        self.assertFalse(objects.RequestSpec.get_by_instance_uuid(
            self.ctxt, self.server['id']).scheduler_hints)

    def test_novas_own_call_marks_it_first_as_ever(self):
        self.evacuate(self.server)

        self.until(lambda: self.migrations(self.server) == ['done'])
        host = self.wait(self.server, 'ACTIVE')[base.HOST]
        marked, bound = self.writes
        self.assertEqual(host, marked['binding:profile']['migrating_to'])
        self.assertEqual(host, bound['binding:host_id'])

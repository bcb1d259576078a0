# SPDX-License-Identifier: Apache-2.0
"""A Neutron mechanism driver for hosts that have no network agent."""

from neutron.services.trunk.drivers import base as trunk
from neutron_lib.api.definitions import portbindings
from neutron_lib import constants
from neutron_lib.plugins.ml2 import api


class TrunkDriver(trunk.DriverBase):
    """Neutron's trunks need a driver, though it has nothing to do."""

    is_loaded = True


class AgentlessDriver(api.MechanismDriver):
    """Binds any port on any host, as a tap device that leads nowhere."""

    connectivity = portbindings.CONNECTIVITY_L2

    def initialize(self) -> None:
        self._trunks = TrunkDriver(
            'lifecycle_sandbox', [portbindings.VIF_TYPE_TAP], ['vlan'],
            can_trunk_bound_port=True)

    def bind_port(self, context: api.PortContext) -> None:
        if segments := context.segments_to_bind:
            context.set_binding(
                segments[0]['id'], portbindings.VIF_TYPE_TAP,
                {'port_filter': False}, status=constants.PORT_STATUS_ACTIVE)

# SPDX-License-Identifier: Apache-2.0
"""A Neutron mechanism driver for hosts that have no network agent."""

from neutron_lib.api.definitions import portbindings
from neutron_lib import constants
from neutron_lib.plugins.ml2 import api


class AgentlessDriver(api.MechanismDriver):
    """Binds any port on any host, as a tap device that leads nowhere."""

    connectivity = portbindings.CONNECTIVITY_L2

    def initialize(self) -> None:
        """Do nothing: there is no backend."""

    def bind_port(self, context: api.PortContext) -> None:
        if segments := context.segments_to_bind:
            context.set_binding(
                segments[0]['id'], portbindings.VIF_TYPE_TAP,
                {'port_filter': False}, status=constants.PORT_STATUS_ACTIVE)

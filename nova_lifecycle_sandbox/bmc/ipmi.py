# SPDX-License-Identifier: Apache-2.0
"""A host's BMC, as pyghmi's IPMI server."""

import sys

from pyghmi.ipmi import bmc
from pyghmi.ipmi.private import session

from nova_lifecycle_sandbox.bmc import devices
from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import power


class Bmc(bmc.Bmc):

    def __init__(self, supply: power.Supply, settings: layout.Settings):
        address = settings.bmc_address(supply.host)
        # pyghmi wakes its own thread with a datagram to this address.
        session.myself = address
        super().__init__({devices.USER: settings.bmc_password},
                         port=settings.host_port, address=address)
        self._supply = supply

    def get_power_state(self) -> str:
        return 'on' if self._supply.is_on() else 'off'

    def power_off(self) -> None:
        self._supply.cut()

    def power_on(self) -> None:
        self._supply.restore()

    def power_cycle(self) -> None:
        self._supply.cut()
        self._supply.restore()

    power_reset = power_cycle
    power_shutdown = power_off


def main(directory: str, host: str) -> None:
    paths = layout.Layout(directory)
    Bmc(power.Supply(paths, host), paths.load()).listen()


if __name__ == '__main__':
    main(*sys.argv[1:])

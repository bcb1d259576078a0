# SPDX-License-Identifier: Apache-2.0
"""A host's BMC, as the Redfish emulator of sushy-tools."""

import importlib
import sys
import typing as ty

import bcrypt
from sushy_tools.emulator.resources.systems import base
from sushy_tools import error
from werkzeug import serving

from nova_lifecycle_sandbox.bmc import devices
from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import power

_OFF = ('ForceOff', 'GracefulShutdown')
_ON = ('On', 'ForceOn')
_RESTART = ('ForceRestart', 'GracefulRestart')


class Systems(base.AbstractSystemsDriver):
    """The one system that this BMC manages."""

    driver = '<sandbox>'

    def __init__(self, supply: power.Supply) -> None:
        self._supply = supply

    @property
    def systems(self) -> list[str]:
        return [self._supply.host]

    def uuid(self, identity: str) -> str:
        if identity not in self.systems:
            raise error.NotFound(f'There is no system {identity}.')
        return identity

    name = uuid

    def get_power_state(self, identity: str) -> str:
        return 'On' if self._supply.is_on() else 'Off'

    def set_power_state(self, identity: str, state: str) -> None:
        self.uuid(identity)
        if state not in _OFF + _ON + _RESTART:
            raise error.BadRequest(f'There is no reset type {state}.')
        if state not in _ON:
            self._supply.cut()
        if state not in _OFF:
            self._supply.restore()

    def get_boot_device(self, identity: str) -> str:
        return 'Hdd'

    def set_boot_device(self, identity: str, boot_source: str) -> None:
        raise error.NotSupportedError('A host boots only from its disk.')


def _emulator(systems: Systems) -> ty.Any:
    # Its other drivers are optional, and their imports slow and large.
    sys.modules.update(ty.cast(ty.Any, {'openstack': None, 'libvirt': None}))
    emulator = importlib.import_module('sushy_tools.emulator.main')
    # It has no way to name a driver but its own.
    emulator.Application.systems = systems
    return emulator.app


def main(directory: str, host: str) -> None:
    paths = layout.Layout(directory)
    settings = paths.load()
    state = paths.run / f'{host}-redfish'
    state.mkdir(exist_ok=True)
    digest = bcrypt.hashpw(settings.bmc_password.encode(), bcrypt.gensalt(4))
    (state / 'users').write_text(f'{devices.USER}:{digest.decode()}\n')
    application = _emulator(Systems(power.Supply(paths, host)))
    application.configure(extra_config={
        'SUSHY_EMULATOR_AUTH_FILE': str(state / 'users'),
        'SUSHY_EMULATOR_FEATURE_SET': 'minimum',
        'SUSHY_EMULATOR_STATE_DIR': str(state)})
    serving.make_server(
        settings.bmc_address(host), settings.host_port, application,
        threaded=True, ssl_context='adhoc').serve_forever(poll_interval=3600)


if __name__ == '__main__':
    main(*sys.argv[1:])

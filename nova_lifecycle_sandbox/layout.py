# SPDX-License-Identifier: Apache-2.0
"""What a sandbox keeps in its directory, and where."""

from __future__ import annotations

import dataclasses
import json
import os
import pathlib

from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import shapes

LOOPBACK = '127.0.0.1'
REGION = 'RegionOne'
MAX_HOSTS = 20

# Name: type in Keystone's catalog, and the path of the endpoint.
APIS = {
    'keystone': ('identity', '/v3'),
    'placement': ('placement', ''),
    'glance': ('image', ''),
    'neutron': ('network', ''),
    'nova': ('compute', '/v2.1'),
    'cinder': ('block-storage', '/v3'),
}
PORT_NAMES = (*APIS, 'mariadb', 'rabbitmq', 'epmd', 'erlang')

# These mean something in the config files and URLs that hold the path.
_SPECIAL = set('$;?#%{}"\'\\,:@')


def write_atomically(path: pathlib.Path, text: str) -> None:
    """Write a file so that a reader, or a kill, never meets half of it."""
    draft = path.with_name(f'.{path.name}.{os.urandom(4).hex()}')
    draft.write_text(text, encoding='utf-8')
    draft.replace(path)


@dataclasses.dataclass
class Settings:
    """What ``up`` decided, for the commands that follow it."""

    full: bool
    host_count: int
    first_port: int
    password: str
    # Set once the cloud has been ready: from then on it may hold user data.
    provisioned: bool = False
    cell_count: int = 1
    # The first port of Ceph's block and of Galera's, if it has them.
    blocks: dict[str, int] = dataclasses.field(default_factory=dict)
    # What the last start was asked for.
    fencing: bool = False
    horizon: bool = False
    # Kept from the first start that had Horizon.
    horizon_port: int = 0

    @property
    def shape(self) -> shapes.Shape:
        return shapes.Shape(
            self.full, self.cell_count, **dict.fromkeys(self.blocks, True))

    @property
    def cells(self) -> list[str]:
        return [f'cell{n}' for n in range(1, self.cell_count + 1)]

    @property
    def cell_conductors(self) -> list[str]:
        """Each is named as its cell. One cell needs none of its own."""
        return self.cells if self.cell_count > 1 else []

    def hosts_in(self, cell: str) -> list[str]:
        return self.hosts[self.cells.index(cell)::self.cell_count]

    @property
    def databases(self) -> list[str]:
        return ['keystone', 'placement', 'glance', 'neutron', 'nova_api',
                *(f'nova_{cell}' for cell in ('cell0', *self.cells))]

    @property
    def hosts(self) -> list[str]:
        return [f'host{n}' for n in range(1, self.host_count + 1)]

    @property
    def apis(self) -> list[str]:
        return [name for name in APIS if self.full or name != 'cinder']

    def port(self, name: str) -> int:
        return self.first_port + PORT_NAMES.index(name)

    def _on_loopback(self, number: int) -> str:
        # No two sandboxes that are running have the same first port.
        high, low = divmod(self.first_port, 256)
        return f'127.{high}.{low}.{number}'

    def address(self, host: str) -> str:
        return self._on_loopback(1 + self.hosts.index(host))

    def bmc_address(self, host: str) -> str:
        return self._on_loopback(101 + self.hosts.index(host))

    @property
    def host_port(self) -> int:
        """Where each host, and each BMC, listens on its own address."""
        return self.first_port

    @property
    def bmc_password(self) -> str:
        return self.password[:16][::-1]  # IPMI takes no more than 20.

    def url(self, api: str) -> str:
        return f'http://{LOOPBACK}:{self.port(api)}{APIS[api][1]}'


class Layout:
    """The paths under a sandbox's directory."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.root = pathlib.Path(directory).resolve()
        self.clouds_yaml = self.root / 'clouds.yaml'
        self.horizon_url = self.root / 'horizon.url'
        self.settings_file = self.root / 'sandbox.json'
        self.etc = self.root / 'etc'
        self.fence_devices = self.etc / 'fence-devices.yaml'
        self.log = self.root / 'log'
        self.run = self.root / 'run'
        self.state = self.root / 'state'

    def conf(self, name: str) -> pathlib.Path:
        return self.etc / f'{name}.conf'

    def host_state(self, host: str) -> pathlib.Path:
        return self.state / 'hosts' / host

    def failed_mark(self, host: str) -> pathlib.Path:
        return self.host_state(host) / 'failed'

    def partition_mark(self, host: str) -> pathlib.Path:
        return self.run / f'{host}.partitioned'

    def service_mark(self, host: str) -> pathlib.Path:
        """While it is there, a host does not restart its nova-compute."""
        return self.run / f'{host}.service-failed'

    def guests(self, host: str) -> pathlib.Path:
        """Where the fake hypervisor keeps a file for each guest."""
        return self.host_state(host) / 'guests'

    def check_name(self) -> None:
        name = str(self.root)
        special = sorted(_SPECIAL.intersection(name))
        if special or not name.isprintable():
            what = ' '.join(special) or 'a control character'
            raise errors.SandboxError(
                f'The path {name!r} holds {what}, which OpenStack would '
                f'misread in its configuration. Choose another directory.')

    def load(self) -> Settings:
        try:
            return Settings(**json.loads(self.settings_file.read_text()))
        except (FileNotFoundError, NotADirectoryError):
            raise errors.SandboxError(
                f'There is no sandbox in {self.root}. Make one with '
                f'"nova-lifecycle sandbox up".') from None
        except (ValueError, TypeError) as exc:
            raise errors.SandboxError(
                f"{self.settings_file} is damaged or is not a sandbox's "
                f"({exc}). Choose another directory.") from None

    def save(self, settings: Settings) -> None:
        write_atomically(
            self.settings_file,
            json.dumps(dataclasses.asdict(settings), indent=2) + '\n')

# SPDX-License-Identifier: Apache-2.0
"""The services of the default cloud: no root, SQLite, a fake hypervisor."""

from collections import abc
import contextlib
import functools
import importlib.util
import json
import os
import signal
import sqlite3
import sys
import sysconfig

import psutil

from nova_lifecycle_sandbox.bmc import devices
from nova_lifecycle_sandbox import config
from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import horizon
from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import ports
from nova_lifecycle_sandbox import power
from nova_lifecycle_sandbox import processes
from nova_lifecycle_sandbox import provision
from nova_lifecycle_sandbox import rest
from nova_lifecycle_sandbox import shapes

Progress = abc.Callable[[str], None]

# -P: the working directory holds the user's files, not our modules.
PYTHON = (sys.executable, '-P', '-m')
SERVE = (*PYTHON, 'nova_lifecycle_sandbox.serve')
SYSTEM_PATH = '/usr/sbin:/usr/bin:/sbin:/bin'


class EmbeddedCloud:
    """Knows what to run, and in which order."""

    extra = 'sandbox'
    modules: tuple[str, ...] = (
        'cheroot', 'fixtures', 'glance', 'keystone', 'neutron', 'nova',
        'placement')
    config_class: type[config.Config] = config.Config
    nova_services: tuple[str, ...] = ('nova',)

    def __init__(
        self,
        paths: layout.Layout,
        settings: layout.Settings,
        running: processes.Processes,
    ) -> None:
        self.paths = paths
        self.settings = settings
        self.processes = running
        self.config = self.config_class(paths, settings)
        self.admin = rest.Client(settings)

    @classmethod
    def check_machine(cls, paths: layout.Layout, shape: shapes.Shape) -> None:
        """Refuse, before anything starts, if something needed is missing."""
        missing = [name for name in cls.modules
                   if not importlib.util.find_spec(name)]
        if missing:
            raise errors.SandboxError(
                f'The sandbox needs the Python modules {", ".join(missing)}. '
                f'Run: pip install "nova-lifecycle[{cls.extra}]"')

    # One service

    def environment(self) -> dict[str, str]:
        paste = config.packaged_file('nova', 'api-paste.ini')
        return {
            **processes.base_environment(),
            'PATH': f'{sysconfig.get_path("scripts")}:{SYSTEM_PATH}',
            'HOME': str(self.paths.state),
            'LANG': 'C.UTF-8',
            'PYTHONUNBUFFERED': '1',
            'OS_NOVA_DISABLE_EVENTLET_PATCHING': 'true',
            'OS_CINDER_DISABLE_EVENTLET_PATCHING': 'true',
            'OS_NOVA_CONFIG_FILES': f'{paste};nova.conf',
            'OS_NEUTRON_CONFIG_FILES': 'neutron.conf',
            'OS_BOOTSTRAP_PASSWORD': self.settings.password,
            **{f'OS_{api.upper()}_CONFIG_DIR': str(self.paths.etc)
               for api in self.settings.apis},
        }

    def fencing_services(self) -> list[str]:
        return ['probes', *devices.services(*self.settings.hosts)
                ] if self.settings.fencing else []

    def command(self, name: str) -> abc.Sequence[object]:
        if name == 'horizon':
            return horizon.command(self.paths, self.settings.horizon_port)
        if name == 'probes':
            return (*PYTHON, 'nova_lifecycle_sandbox.probes', self.paths.root)
        if name in self.fencing_services():
            host, protocol = name.split('-')
            return (*PYTHON, f'nova_lifecycle_sandbox.bmc.{protocol}',
                    self.paths.root, host)
        if name in self.settings.hosts:
            return (*SERVE, 'compute', self.paths.conf(name))
        if name in self.settings.cell_conductors:
            return (*SERVE, 'conductor', self.paths.conf(name))
        if name == 'nova':
            return (*SERVE, 'nova_api', self.port(name), 'conductor',
                    'scheduler')
        return (*SERVE, 'wsgi', name, self.port(name))

    def services(self) -> list[str]:
        return [*self.settings.apis, *self.settings.cell_conductors,
                *self.settings.hosts, *self.fencing_services(),
                *['horizon'] * self.settings.horizon]

    def port(self, name: str) -> int | None:
        """The port on which a service listens once it is ready."""
        return self.settings.port(name) if name in layout.PORT_NAMES else None

    def launch(self, *names: str) -> None:
        for name in names:
            if not self.processes.find(name):
                self.processes.spawn(
                    name, self.command(name), self.environment())

    def wait_for(self, *names: str) -> None:
        for name in names:
            if port := self.port(name):
                self.processes.wait_until(
                    name, functools.partial(ports.is_listening, port))
            elif name == 'horizon':
                self.processes.wait_until(name, functools.partial(
                    horizon.is_ready, self.settings.horizon_port))
            elif name in self.fencing_services():
                self.processes.wait_until(
                    name, functools.partial(self._has_a_socket, name))

    def _has_a_socket(self, name: str) -> bool:
        process = self.processes.find(name)
        with contextlib.suppress(psutil.Error):
            return bool(process and process.net_connections())
        return False

    def heartbeats(self) -> dict[str, str | None]:
        # A host in a cell that is down has none.
        return {host: service.get('updated_at')
                for host, service in self.admin.compute_services().items()}

    def wait_for_hosts(self, *hosts: str) -> None:
        """Wait for a new heartbeat: it shows that a host's start is over."""
        before = self.heartbeats()

        def has_beaten(host: str) -> bool:
            return self.heartbeats().get(host) not in (None, before.get(host))

        for host in hosts:
            self.processes.wait_until(
                host, functools.partial(has_beaten, host))

    def start_service(self, name: str) -> None:
        if not self.processes.find(name):
            self.launch(name)
            self.wait_for(name)
            if name in self.settings.hosts:
                self.wait_for_hosts(name)

    def kill_compute(self, host: str) -> None:
        """Kill nova-compute and have it restarted; the guests run on."""
        self.processes.kill(host)
        self.launch(host)

    def guests(self, host: str) -> dict[str, bool]:
        """Ask a host's hypervisor for its guests, and whether each is on."""
        return {path.name: json.loads(path.read_text())['on']
                for path in self.paths.guests(host).glob('[!.]*')}

    # A host's faults

    def supply(self, host: str) -> power.Supply:
        return power.Supply(self.paths, host, self.processes)

    def power_on(self, host: str) -> None:
        with self.supply(host).switching():
            self.paths.failed_mark(host).unlink(missing_ok=True)
            self.launch(host)
            if self.paths.partition_mark(host).exists():
                self._set_link(host, up=False)

    def fail_compute(self, host: str) -> None:
        """Kill nova-compute for good; the guests run on."""
        self.processes.kill(host)

    def partition(self, host: str) -> None:
        self.paths.partition_mark(host).touch()
        self._set_link(host, up=False)

    def rejoin(self, host: str) -> None:
        if self.paths.partition_mark(host).exists():
            self._set_link(host, up=True)
            self.paths.partition_mark(host).unlink(missing_ok=True)

    def _set_link(self, host: str, up: bool) -> None:
        # A fake guest is only a file, and nova-compute is all that talks.
        if self.processes.find(host):
            self.processes.send_signal(
                host, signal.SIGCONT if up else signal.SIGSTOP)

    # Databases

    def run_job(self, name: str, *argv: object) -> None:
        self.processes.spawn(
            f'{name}-setup', argv, self.environment(), job=True)

    def manage(self, project: str, *commands: abc.Sequence[str]) -> None:
        """Start a job that runs console scripts with a project's config."""
        conf = self.paths.conf({'glance': 'glance-api'}.get(project, project))
        lines = [[*command, f'--config-file={conf}']
                 if command[0] == 'nova-lifecycle' else
                 [f'{project}-manage', f'--config-file={conf}', *command]
                 for command in commands]
        self.run_job(project, *SERVE, 'commands', json.dumps(lines))

    def start_backends(self, progress: Progress) -> None:
        for name in self.settings.databases:
            path = self.paths.state / f'{name}.db'
            with contextlib.closing(sqlite3.connect(path)) as database:
                database.execute('PRAGMA journal_mode=WAL')

    def _cell_urls(self, cell: str) -> list[str]:
        queue = cell if self.settings.cell_conductors else ''
        return ['--transport-url', self.config.transport_url(queue),
                '--database_connection',
                self.config.database_url(f'nova_{cell}')]

    def point_cell(self, cell: str, database: str = '') -> None:
        """Give the top level another address for a cell's database."""
        self.run_job('nova', *SERVE, 'point_cell', cell,
                     self.config.database_url(database or f'nova_{cell}'))
        self.processes.finish('nova-setup')
        self.processes.kill(*self.nova_services)
        self.launch(*self.nova_services)
        self.wait_for(*self.nova_services)

    def sync_databases(self, plugin: bool) -> None:
        """Start the jobs that create or upgrade every project's tables."""
        keystone = [['db_sync']]
        nova = [['api_db', 'sync']]
        if not self.settings.provisioned:
            owner = [f'--keystone-user={os.getuid()}',
                     f'--keystone-group={os.getgid()}']
            url = self.settings.url('keystone')
            keystone += [
                ['fernet_setup', *owner],
                ['credential_setup', *owner],
                ['bootstrap', f'--bootstrap-region-id={layout.REGION}',
                 f'--bootstrap-public-url={url}',
                 f'--bootstrap-internal-url={url}']]
            nova.append(['cell_v2', 'map_cell0', '--database_connection',
                         self.config.database_url('nova_cell0')])
            nova += [['cell_v2', 'create_cell', '--name', cell,
                      *self._cell_urls(cell)] for cell in self.settings.cells]
        nova.append(['db', 'sync'])
        nova += [[f'--config-file={self.paths.conf(cell)}', 'db', 'sync',
                  '--local_cell']
                 for cell in self.settings.cell_conductors]
        if plugin:
            nova.append(['nova-lifecycle', 'db', 'sync'])
        self.manage('keystone', *keystone)
        self.manage('placement', ['db', 'sync'])
        self.manage('glance', ['db', 'sync'])
        self.manage('nova', *nova)
        self.run_job(
            'neutron', *SERVE, 'neutron_tables', self.paths.conf('neutron'))

    # The whole cloud

    def guest_image(self) -> tuple[bytes, str]:
        """The image ``tiny``, and its format."""
        return bytes(4096), 'raw'

    def start_nova(self, hosts: abc.Sequence[str]) -> None:
        self.launch(
            *self.nova_services, *self.settings.cell_conductors, *hosts)

    def start(self, plugin: bool, progress: Progress) -> None:
        new = not self.settings.provisioned
        self.launch(*['horizon'] * self.settings.horizon)  # It is slow.
        self.start_backends(progress)
        progress('Creating the databases' if new else 'Checking the databases')
        self.sync_databases(plugin)
        others = [api for api in self.settings.apis if api != 'nova']
        for api in others:
            self.processes.finish(f'{api}-setup')
            progress(f'Starting {api.title()}')
            self.launch(api)
        self.wait_for('keystone')
        if new:
            provision.identity(self.admin, self.settings)
        self.wait_for('placement')
        self.processes.finish('nova-setup')
        # A host that had failed when the cloud went down stays failed.
        hosts = [host for host in self.settings.hosts
                 if not self.paths.failed_mark(host).exists()]
        progress(f'Starting {", ".join(["Nova", *hosts])}')
        self.start_nova(hosts)
        self.launch(*self.fencing_services())
        self.wait_for(*others, *self.fencing_services())
        if new:
            provision.image(self.admin, *self.guest_image())
            provision.network(self.admin)
        if self.settings.full:  # Not only if new: older sandboxes lack it.
            provision.public_network(self.admin)
        self.wait_for(*self.nova_services)
        if new:
            provision.flavor(self.admin)
        progress('Waiting for the hosts')
        self.wait_for_hosts(*hosts)
        self.wait_for_scheduling()
        if self.settings.horizon:
            progress('Waiting for Horizon')
            self.wait_for('horizon')
            layout.write_atomically(
                self.paths.horizon_url,
                horizon.url(self.settings.horizon_port) + '\n')

    def wait_for_scheduling(self) -> None:
        def ready() -> bool:
            # Nova lists a hypervisor once its host is mapped to a cell.
            mapped = self.admin.get('nova', '/os-hypervisors')['hypervisors']
            return len(mapped) >= self.settings.host_count

        self.processes.wait_until(self.nova_services[0], ready)

# SPDX-License-Identifier: Apache-2.0
"""What one can do with a sandbox: the commands, as a Python class."""

from collections import abc
import contextlib
import fcntl
import os
import secrets
import shutil
import signal

from nova_lifecycle import patching
from nova_lifecycle.patching import operations
from nova_lifecycle.patching import tree
from nova_lifecycle_sandbox.bmc import devices
from nova_lifecycle_sandbox import config
from nova_lifecycle_sandbox import embedded
from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox.full import cloud as full_cloud
from nova_lifecycle_sandbox import horizon as dashboard
from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import ports
from nova_lifecycle_sandbox import processes
from nova_lifecycle_sandbox import rest
from nova_lifecycle_sandbox import shapes

DEFAULT_HOSTS = 3


def stop_cleanly_on_signals() -> None:
    """Treat a request to end as Ctrl-C, so that a start is rolled back."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def _cloud_class(is_full: bool) -> type[embedded.EmbeddedCloud]:
    return full_cloud.FullCloud if is_full else embedded.EmbeddedCloud


def _check_patched() -> None:
    # Stock Nova would ignore enabled_plugins, and delete for good.
    try:
        applied = operations.status(tree.find(None)).applied
    except patching.PatchError as exc:
        raise errors.SandboxError(str(exc)) from None
    if not applied:
        raise errors.SandboxError(
            'This Nova lacks the patches that load the plugin. Run: '
            'nova-lifecycle patch apply')


class Sandbox:
    """The cloud in one directory. It outlives this object."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.paths = layout.Layout(directory)
        self.processes = processes.Processes(self.paths)

    def client(self, user: str = 'admin') -> rest.Client:
        return rest.Client(self.paths.load(), user)

    def cloud(
        self, settings: layout.Settings | None = None,
    ) -> embedded.EmbeddedCloud:
        settings = settings or self.paths.load()
        return _cloud_class(settings.full)(
            self.paths, settings, self.processes)

    @contextlib.contextmanager
    def _locked(self) -> abc.Iterator[None]:
        """Let one command at a time change the sandbox."""
        directory = os.open(self.paths.root, os.O_RDONLY)
        try:
            fcntl.flock(directory, fcntl.LOCK_EX)
            yield
        finally:
            os.close(directory)

    def up(
        self,
        hosts: int | None = None,
        full: bool = False,
        options: abc.Iterable[str] = (),
        progress: embedded.Progress = lambda message: None,
        cells: int = 1,
        ceph: bool = False,
        galera: bool = False,
        fencing: bool = False,
        horizon: bool = False,
    ) -> None:
        """Start a new cloud, or the stopped one in the directory.

        :param options: settings for nova.conf, as SECTION.OPTION=VALUE.
        """
        overrides = config.parse_overrides(options)
        shape = shapes.Shape(full, cells, ceph, galera)
        shape.check()
        if hosts is not None and not cells <= hosts <= layout.MAX_HOSTS:
            raise errors.SandboxError(
                f'--hosts must be from {cells} to {layout.MAX_HOSTS}, not '
                f'{hosts}.')
        self.paths.check_name()
        _cloud_class(full).check_machine(self.paths, shape)
        if fencing:
            devices.check_machine(embedded.SYSTEM_PATH)
        if horizon:
            dashboard.check_installed()
        if plugins := config.enabled_plugins(overrides):
            _check_patched()
        if self.paths.root.exists() and not self.paths.root.is_dir():
            raise errors.SandboxError(
                f'{self.paths.root} is a file. Name a new or empty directory.')
        self.paths.root.mkdir(parents=True, exist_ok=True)
        with self._locked(), contextlib.ExitStack() as stack:
            def reserve(wanted: int | None = None) -> int:
                return stack.enter_context(ports.reserved(wanted))

            if settings := self._stopped_cloud(hosts, shape):
                for first in (settings.first_port, *settings.blocks.values()):
                    reserve(first)
            else:
                settings = layout.Settings(
                    full, max(DEFAULT_HOSTS, 2 * cells), reserve(),
                    secrets.token_hex(12), cell_count=cells,
                    blocks={name: reserve() for name in shape.extras})
            settings.host_count = hosts or settings.host_count
            settings.fencing, settings.horizon = fencing, horizon
            if horizon:
                settings.horizon_port = reserve(settings.horizon_port)
            self._prepare_directory(settings)
            cloud = self.cloud(settings)
            try:
                cloud.config.write(overrides)
                cloud.start('lifecycle' in plugins, progress)
                settings.provisioned = True
                self.paths.save(settings)
                self.processes.release()
            except BaseException:
                self.processes.kill_all()
                self.paths.clouds_yaml.unlink(missing_ok=True)
                raise

    def _stopped_cloud(
        self, hosts: int | None, shape: shapes.Shape,
    ) -> layout.Settings | None:
        """The settings of the cloud to start again, if there is one."""
        root = self.paths.root
        if not self.paths.settings_file.exists():
            if any(root.iterdir()):
                raise errors.SandboxError(
                    f'{root} is not empty and holds no sandbox. Name a new '
                    f'or empty directory.')
            return None
        settings = self.paths.load()
        if self.processes.running():
            raise errors.SandboxError(
                f'A sandbox is already running in {root}. Stop it first: '
                f'nova-lifecycle sandbox down {root}')
        if not settings.provisioned:
            return None
        if settings.shape != shape:
            made = (f'with {settings.shape}' if str(settings.shape)
                    else f'without {shape}')
            raise errors.SandboxError(
                f'The sandbox in {root} was made {made}. Start it the same '
                f'way, or name another directory.')
        if hosts and hosts < settings.host_count:
            raise errors.SandboxError(
                f'The sandbox in {root} has {settings.host_count} hosts, '
                f'which may hold servers. Ask for as many or more, or name '
                f'another directory.')
        return settings

    def _prepare_directory(self, settings: layout.Settings) -> None:
        paths = self.paths
        self.paths.save(settings)
        paths.horizon_url.unlink(missing_ok=True)
        stale = [paths.run]
        if not settings.provisioned:  # What a failed first start left.
            stale += [paths.etc, paths.log, paths.state]
        for folder in stale:
            shutil.rmtree(folder, ignore_errors=True)
        paths.root.chmod(0o700)  # It holds passwords.
        for folder in (paths.etc, paths.log, paths.run, paths.state / 'nova',
                       paths.state / 'instances',
                       *map(paths.host_state, settings.hosts)):
            folder.mkdir(parents=True, exist_ok=True)

    def down(self) -> None:
        """End every process. The files stay, for a later ``up``."""
        self.paths.load()
        with self._locked():
            while self.processes.running():  # A BMC may just have begun one.
                self.processes.kill_all()

    def _running_cloud(self, name: str, host: bool) -> embedded.EmbeddedCloud:
        cloud = self.cloud()
        names = cloud.settings.hosts if host else cloud.services()
        if name not in names:
            raise errors.SandboxError(
                f'The sandbox has no {"host" if host else "service"} '
                f'{name!r}. It has {", ".join(names)}.')
        if not self.processes.running():
            raise errors.SandboxError(
                f'The sandbox is down. Start it: nova-lifecycle sandbox up '
                f'{self.paths.root}')
        return cloud

    def fail_host(self, host: str) -> None:
        """Kill a host, then mark it forced down, as a fencing tool does."""
        cloud = self._running_cloud(host, host=True)
        with self._locked():
            self.processes.kill(host)
            self.paths.failed_mark(host).touch()
            cloud.admin.set_forced_down(host, True)

    def cut_power(self, host: str) -> None:
        """Kill a host and its guests, and tell Nova nothing."""
        self._running_cloud(host, host=True).supply(host).cut()

    def fail_compute(self, host: str) -> None:
        """Kill nova-compute. The host and its guests run on."""
        self._powered_cloud(host).fail_compute(host)

    def partition_host(self, host: str) -> None:
        """Cut a host off from all but its storage. Its guests run on."""
        self._powered_cloud(host).partition(host)

    def _powered_cloud(self, host: str) -> embedded.EmbeddedCloud:
        cloud = self._running_cloud(host, host=True)
        if not cloud.supply(host).is_on():
            raise errors.SandboxError(
                f'{host} is off. Start it: nova-lifecycle sandbox '
                f'recover-host {self.paths.root} {host}')
        return cloud

    def fail_bmc(self, host: str) -> None:
        """Kill a host's BMC, for both of its protocols."""
        if not self._running_cloud(host, host=True).settings.fencing:
            raise errors.SandboxError(
                f'{host} has no BMC. Start the sandbox with --fencing.')
        self.processes.kill(*devices.services(host))

    def recover_host(self, host: str) -> None:
        """Undo a host's faults, let it clean up, then lift the mark."""
        cloud = self._running_cloud(host, host=True)
        with self._locked():
            cloud.rejoin(host)
            self.paths.service_mark(host).unlink(missing_ok=True)
            cloud.power_on(host)
            cloud.wait_for_hosts(host)
            # Only now, or a fence that has waited for it would strike.
            for name in devices.services(host) * cloud.settings.fencing:
                cloud.start_service(name)
            try:
                cloud.admin.set_forced_down(host, False)
            except rest.RequestFailed as exc:
                if exc.status != 400:
                    raise
                # An evacuation ended after the host last started, and only
                # a start cleans up after one.
                self.processes.kill(host)
                cloud.start_service(host)
                cloud.admin.set_forced_down(host, False)
            self.processes.release()

    # For tests of what happens when one service is away.

    def kill_service(self, name: str) -> None:
        """Kill one service or host, and tell Nova nothing."""
        self._running_cloud(name, host=False)
        self.processes.kill(name)

    def start_service(self, name: str) -> None:
        self._running_cloud(name, host=False).start_service(name)
        self.processes.release()

    def fail_cell(self, cell: str) -> None:
        """Kill a cell's services, and hide its database from the top level."""
        cloud = self._running_cloud(cell, host=False)
        self.processes.kill(cell, *cloud.settings.hosts_in(cell))
        cloud.point_cell(cell, 'no/such-database')

    def recover_cell(self, cell: str) -> None:
        cloud = self._running_cloud(cell, host=False)
        cloud.point_cell(cell)
        cloud.launch(cell, *cloud.settings.hosts_in(cell))
        cloud.wait_for_hosts(*cloud.settings.hosts_in(cell))
        self.processes.release()

    def pause_service(self, name: str) -> None:
        """Make a service hang: it takes connections and never answers."""
        self.processes.send_signal(name, signal.SIGSTOP)

    def resume_service(self, name: str) -> None:
        self.processes.send_signal(name, signal.SIGCONT)

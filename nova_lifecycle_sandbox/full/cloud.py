# SPDX-License-Identifier: Apache-2.0
"""The services of the full cloud."""

from collections import abc
import contextlib
import os
import pathlib
import shutil
import subprocess

import psutil

from nova_lifecycle_sandbox import embedded
from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox.full import ceph
from nova_lifecycle_sandbox.full import config
from nova_lifecycle_sandbox.full import galera
from nova_lifecycle_sandbox.full import guest
from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import shapes

# Each service is process 1 of a PID namespace, so nothing that it starts can
# outlive it, and it has a mount namespace, so its mounts can't either.
_CONTAINED = ('unshare', '--pid', '--fork', '--kill-child', '--mount-proc',
              '--propagation=private')
_RABBITMQ = '/usr/lib/rabbitmq/bin/rabbitmq-server'
_PROGRAMS = (
    _RABBITMQ, 'busybox', 'cpio', 'depmod', 'epmd', 'genisoimage', 'ip',
    'libvirtd', 'mariadb-install-db', 'mariadbd', 'mcopy', 'mkfs.vfat',
    'nsenter', 'qemu-img', 'qemu-system-x86_64', 'setpriv', 'syslinux',
    'unshare', 'virsh', 'virtlogd')
_BACKENDS = ('epmd', 'mariadb', 'rabbitmq', 'switch')
# A bridge for the hosts, in a network namespace that has nothing else.
_SWITCH = ('--net', 'sh', '-ec', 'ip link add name switch type bridge; '
           'ip link set switch up; exec sleep infinity')


class FullCloud(embedded.EmbeddedCloud):

    extra = 'sandbox,full'
    modules = (
        *embedded.EmbeddedCloud.modules, 'cinder', 'libvirt', 'pymysql')
    config_class = config.FullConfig
    nova_services = ('nova', 'scheduler', *config.CONDUCTORS)
    config: config.FullConfig
    #: The Galera node that is to start a cluster, and not to join one.
    _founder: str | None = None

    @classmethod
    def check_machine(cls, paths: layout.Layout, shape: shapes.Shape) -> None:
        if os.geteuid():
            raise errors.SandboxError(
                '--full needs root, to give each host its own namespaces. '
                'Run it with sudo, or leave --full out.')
        needed = (*_PROGRAMS, *ceph.PROGRAMS * shape.ceph,
                  *galera.PROGRAMS * shape.galera)
        missing = [name for name in needed
                   if not shutil.which(name, path=embedded.SYSTEM_PATH)]
        if not guest.KERNEL.is_dir():
            missing.append(str(guest.KERNEL))
        if missing:
            raise errors.SandboxError(
                f'{shape} needs {", ".join(missing)}. From the source of '
                f'nova-lifecycle, run: tools/install-sandbox-packages')
        if shape.ceph:
            ceph.check_machine()
        super().check_machine(paths, shape)
        if ' ' in str(paths.root) or paths.root.parts[1:2] in (
            ('run',), ('dev',),
        ):
            raise errors.SandboxError(
                '--full needs a directory outside /run and /dev, with no '
                'space in its path.')
        trial = subprocess.run(
            [*_CONTAINED, '--net', 'test', '-c', '/dev/net/tun'], text=True,
            capture_output=True, env={'PATH': embedded.SYSTEM_PATH})
        if trial.returncode:
            raise errors.SandboxError(
                f'--full needs /dev/net/tun and the right to make '
                f'namespaces; a container must be privileged. {trial.stderr}')

    def environment(self) -> dict[str, str]:
        env = super().environment()
        env['PATH'] = f'{self.paths.state / "bin"}:{env["PATH"]}'
        env['HOST_PORT'] = str(self.settings.host_port)
        if self.config.ceph:
            env['PYTHONPATH'] = os.pathsep.join(filter(None, (
                env.get('PYTHONPATH'), str(self.config.ceph.modules))))
        return env

    def _erlang_settings(self) -> list[str]:
        return [f'{name}={value}' for name, value in {
            'ERL_EPMD_ADDRESS': layout.LOOPBACK,
            'ERL_EPMD_PORT': self.settings.port('epmd'),
            # Loopback only, one scheduler, and no spinning while idle.
            'ERL_AFLAGS': '-kernel inet_dist_use_interface {127,0,0,1} '
                          '+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none',
            'RABBITMQ_CONF_ENV_FILE': os.devnull,
            'RABBITMQ_CONFIG_FILE': self.paths.conf('rabbitmq'),
            'RABBITMQ_DIST_PORT': self.settings.port('erlang'),
            'RABBITMQ_ENABLED_PLUGINS_FILE': self.paths.etc / 'plugins',
            'RABBITMQ_LOG_BASE': self.paths.log,
            'RABBITMQ_LOGS': '-',
            'RABBITMQ_MNESIA_BASE': self.paths.state / 'rabbitmq',
            'RABBITMQ_NODENAME': 'rabbit@localhost',
        }.items()]

    def _program(self, name: str) -> abc.Sequence[object]:
        nova_conf = ('--config-file', self.paths.conf('nova'))
        # Nova's own programs take their threading model from nova.conf.
        unpinned = ('env', '--unset=OS_NOVA_DISABLE_EVENTLET_PATCHING')
        if name in self.settings.hosts:
            return ('--uts', '--ipc', *unpinned, *embedded.PYTHON,
                    'nova_lifecycle_sandbox.full.host', self.paths.root, name)
        if name in config.CONDUCTORS:
            return (*unpinned, 'nova-conductor', *nova_conf,
                    '--config-file', self.paths.conf(name))
        if name in self.settings.cell_conductors:
            return (*unpinned, 'nova-conductor', '--config-file',
                    self.paths.conf(name))
        if self.config.ceph and name in ceph.SERVICES:
            return self.config.ceph.command(name)
        if self.config.galera and name == 'mariadb':
            return ('haproxy', '-db', '-f', self.paths.conf(name))
        if name in ('mariadb', *galera.NODES):
            return ('mariadbd', f'--defaults-file={self.paths.conf(name)}',
                    *['--wsrep-new-cluster'] * (name == self._founder))
        return {
            'switch': _SWITCH,
            'scheduler': (*unpinned, 'nova-scheduler', *nova_conf),
            'nova': (*embedded.SERVE, 'nova_api', self.port(name)),
            'cinder': (*embedded.SERVE, 'cinder', self.port(name),
                       self.paths.conf(name)),
            'epmd': ('env', *self._erlang_settings(), 'epmd'),
            'rabbitmq': ('env', *self._erlang_settings(), _RABBITMQ),
        }.get(name) or super().command(name)

    def command(self, name: str) -> abc.Sequence[object]:
        if name in self.fencing_services():  # These must see the hosts.
            return super().command(name)
        contained = (*_CONTAINED, *self._program(name))
        if name in self.settings.hosts:
            return ('sh', '-c', 'exec "$@" 3<"$0"', self._switch() / 'ns/net',
                    *contained)
        return contained

    def _switch(self) -> pathlib.Path:
        """The switch's folder in /proc."""
        if not (process := self.processes.find('switch')):
            raise errors.SandboxError('switch is not running.')
        return pathlib.Path(f'/proc/{process.pid}')

    def wait_for(self, *names: str) -> None:
        if 'switch' in names:
            self.processes.wait_until('switch', lambda: 'switch:' in (
                self._switch() / 'net/dev').read_text())
        super().wait_for(*names)

    def services(self) -> list[str]:
        shape = self.settings.shape
        return [*_BACKENDS, *ceph.SERVICES * shape.ceph,
                *galera.NODES * shape.galera, *self.nova_services[1:],
                *super().services()]

    def port(self, name: str) -> int | None:
        if self.config.galera and name in galera.NODES:
            return self.config.galera.port(name)
        if self.config.ceph and name == 'ceph-mon':
            return self.config.ceph.ports[0]
        return super().port(name)

    def _host_process(self, host: str, name: str) -> psutil.Process:
        """Find libvirtd, say, among the processes of a host."""
        outermost = self.processes.find(host)
        for process in outermost.children(recursive=True) if outermost else []:
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.name() == name:
                    return process
        raise errors.SandboxError(f'{name} is not running on {host}.')

    def kill_compute(self, host: str) -> None:
        self._host_process(host, 'nova-compute').kill()

    def fail_compute(self, host: str) -> None:
        self.paths.service_mark(host).touch()
        with contextlib.suppress(errors.SandboxError):  # Dead already.
            self.kill_compute(host)

    def _set_link(self, host: str, up: bool) -> None:
        # A host that has no link yet reads the mark as it makes one.
        if f'{host}:' in (self._switch() / 'net/dev').read_text():
            subprocess.run(
                ['nsenter', f'--net={self._switch() / "ns/net"}', 'ip', 'link',
                 'set', host, 'up' if up else 'down'],
                env={'PATH': embedded.SYSTEM_PATH})

    def guests(self, host: str) -> dict[str, bool]:
        def listed(*options: str) -> list[str]:
            return subprocess.check_output(
                ['nsenter', '--all', f'--target={libvirtd.pid}', 'virsh',
                 '--connect=qemu:///system', 'list', '--uuid', *options],
                env={'PATH': embedded.SYSTEM_PATH}, text=True).split()

        libvirtd = self._host_process(host, 'libvirtd')
        running = listed()
        return {guest: guest in running for guest in listed('--all')}

    def start_backends(self, progress: embedded.Progress) -> None:
        progress('Starting MariaDB and RabbitMQ')
        self.launch('epmd', 'switch')
        self.wait_for('epmd', 'switch')
        self.launch('rabbitmq')
        cluster, new = self.config.galera, not self.settings.provisioned
        if new:
            first = galera.NODES[0] if cluster else 'mariadb'
            self.run_job(
                'mariadb', 'mariadb-install-db', '--no-defaults',
                '--user=root', '--skip-test-db', '--skip-name-resolve',
                f'--datadir={self.paths.state / first}')
            self.processes.finish('mariadb-setup')
        if cluster:
            self._founder = first if new else cluster.choose_founder()
            self.start_service(self._founder)
            self._founder = None
        self.start_service('mariadb')
        if self.config.ceph:
            progress('Starting Ceph')
            if new:
                self.config.ceph.make_monitor()
            self.start_service('ceph-mon')
            if new:
                self.config.ceph.make_storage()
            self.launch(*ceph.SERVICES)

    def sync_databases(self, plugin: bool) -> None:
        super().sync_databases(plugin)
        self.manage('cinder', ['db', 'sync'])

    def start_nova(self, hosts: abc.Sequence[str]) -> None:
        # Only now, so that one node has run the migrations, and not three.
        for node in galera.NODES * self.settings.shape.galera:
            self.start_service(node)
        self.wait_for('rabbitmq')
        super().start_nova(hosts)

    def guest_image(self) -> tuple[bytes, str]:
        # Ceph can clone only a raw image.
        disk_format = 'raw' if self.config.ceph else 'qcow2'
        return guest.build(disk_format), disk_format

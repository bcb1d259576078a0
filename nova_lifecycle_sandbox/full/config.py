# SPDX-License-Identifier: Apache-2.0
"""The configuration of the full cloud, as changes to the embedded one's."""

import json

from nova_lifecycle_sandbox import config
from nova_lifecycle_sandbox.full import ceph
from nova_lifecycle_sandbox.full import galera
from nova_lifecycle_sandbox import layout

CONDUCTORS = ('conductor1', 'conductor2')

# First on every service's PATH.
_STAND_INS = {
    # The services are root already: "sudo X-rootwrap CONFIG COMMAND...".
    'sudo': '#!/bin/sh\nshift 2\nexec "$@"\n',
    # Cinder's NFS share is a local directory, and each service has its own
    # mount namespace: "mount -t nfs ... HOST:/DIR TARGET" becomes a bind.
    'mount': ('#!/bin/bash\n'
              '[ "$1 $2" = "-t nfs" ] || exec /bin/mount "$@"\n'
              'share=${*: -2:1}\n'
              'exec /bin/mount --bind "${share#*:}" "${*: -1}"\n'),
    # For cold migration. If the peer answers, its instances are reached by
    # the link ../peers/ADDRESS: "ssh -o OPTION ADDRESS COMMAND...".
    'ssh': ('#!/bin/bash\n'
            'state=${0%/bin/*}\n'
            'timeout 10 bash -c ": </dev/tcp/$3/$HOST_PORT" || exit 255\n'
            'peer=$state/peers/$3\n'
            'shift 3\n'
            'exec "${@/#"$state/instances"/"$peer"}"\n'),
    # "scp [-C] -r SOURCE TARGET", where either begins with "ADDRESS:".
    'scp': ('#!/bin/bash\n'
            'state=${0%/bin/*}\n'
            'for path in "${@: -2}"; do\n'
            '    if [[ $path = *:* ]]; then\n'
            '        ssh -o - "${path%%:*}" true || exit 1\n'
            '        path=$state/peers/${path/:"$state/instances"/}\n'
            '    fi\n'
            '    paths+=("$path")\n'
            'done\n'
            'exec cp -r "${paths[@]}"\n'),
    'mount.nfs': '#!/bin/sh\n',
    # Galera copies a node with rsync's daemon, which would run as nobody.
    'rsync': ('#!/bin/bash\n'
              '[[ $* =~ --daemon.*--config\\ ([^ ]+) ]] &&\n'
              '    sed -i "1i uid = 0\\ngid = 0" "${BASH_REMATCH[1]}"\n'
              'exec /usr/bin/rsync "$@"\n'),
    # MariaDB puts /usr/bin ahead of these.
    'wsrep_sst_sandbox':
        '#!/bin/sh\nPATH=${0%/*}:$PATH exec wsrep_sst_rsync "$@"\n',
}


class FullConfig(config.Config):

    def __init__(self, paths: layout.Layout, settings: layout.Settings):
        super().__init__(paths, settings)
        shape = settings.shape
        self.ceph = ceph.Ceph(paths, settings) if shape.ceph else None
        self.galera = galera.Galera(paths, settings) if shape.galera else None

    def _address(self, name: str) -> str:
        return (f'stack:{self.settings.password}@{layout.LOOPBACK}:'
                f'{self.settings.port(name)}')

    def database_url(self, name: str) -> str:
        return f'mysql+pymysql://{self._address("mariadb")}/{name}'

    def transport_url(self, cell: str = '') -> str:
        return f'rabbit://{self._address("rabbitmq")}/{cell}'

    def database(self, name: str) -> dict[str, object]:
        return {'connection': self.database_url(name)}

    def neutron(self) -> config.Ini:
        return config.merge(super().neutron(), {
            'DEFAULT': {
                'service_plugins': 'router,trunk',
                # With the default domain, Neutron ignores a port's DNS name.
                'dns_domain': 'sandbox.test.'},
            'ml2': {'extension_drivers': 'port_security,dns_domain_ports'},
        })

    def nova(self) -> config.Ini:
        return config.merge(super().nova(), {
            'DEFAULT': {
                'compute_driver': 'libvirt.LibvirtDriver',
                # Trashed servers keep their vCPUs, and would soon fill the
                # few that a small machine has. Let memory be the limit.
                'initial_cpu_allocation_ratio': 100.0,
                # Cinder takes more than the default 20 s on a busy machine.
                'reimage_timeout_per_gb': 120,
                'shutdown_timeout': 30},
            # As kolla-ansible has it: casts outlive a restart of the broker.
            'oslo_messaging_rabbit': {'rabbit_quorum_queue': True},
            'libvirt': {
                'virt_type': 'qemu',
                'cpu_mode': 'none',
                # Not the volumes' file system, or Nova can't see the mount.
                'nfs_mount_point_base': '/run/volumes'},
        }, self.ceph.nova() if self.ceph else {})

    def host(self, name: str) -> config.Ini:
        return config.merge(super().host(name), {'libvirt': {
            'live_migration_inbound_addr': self.settings.address(name)}})

    def cinder(self) -> config.Ini:
        return {
            'DEFAULT': {
                'host': 'controller',
                'my_ip': layout.LOOPBACK,
                'state_path': self.paths.state / 'cinder',
                'api_paste_config': config.packaged_file(
                    'cinder', 'api-paste.ini'),
                'resource_query_filters_file': config.packaged_file(
                    'cinder', 'resource_filters.json'),
                'quota_volumes': 100,
                'scheduler_driver_init_wait_time': 1,
                # Of the services in one process, only one sends heartbeats.
                'service_down_time': 10 * 365 * config.DAY,
                'backup_driver':
                    'cinder.backup.drivers.posix.PosixBackupDriver',
                'backup_posix_path': self.paths.state / 'backups',
                'backup_compression_algorithm': 'zstd',
                'backup_file_size': 32 << 20,  # Each is held in memory.
                'enabled_backends': 'nfs'},
            'database': self.database('cinder'),
            'nova': self.service_auth(),
            'service_user': {
                'send_service_user_token': True, **self.service_auth()},
            'nfs': {
                'volume_driver': 'cinder.volume.drivers.nfs.NfsDriver',
                'nas_host': 'localhost',
                'nfs_snapshot_support': True,
                'nas_share_path': self.paths.state / 'volumes',
                'nas_secure_file_operations': 'false',
                'nas_secure_file_permissions': 'false'},
        }

    def services(self) -> dict[str, config.Ini]:
        files = {**super().services(), 'cinder': self.cinder()}
        if self.ceph:
            for name, ini in (('glance-api', self.ceph.glance()),
                              ('cinder', self.ceph.cinder())):
                files[name] = config.merge(files[name], ini)
        return files

    def _write_mariadb(self) -> None:
        account = f"stack@'{layout.LOOPBACK}'"
        (self.paths.etc / 'init.sql').write_text(''.join([
            f'CREATE USER IF NOT EXISTS {account} '
            f"IDENTIFIED BY '{self.settings.password}';\n",
            f'GRANT ALL ON *.* TO {account};\n',
            *(f'CREATE DATABASE IF NOT EXISTS {name} CHARACTER SET utf8;\n'
              for name in (*self.settings.databases, 'cinder'))]))
        ini: config.Ini = {'mysqld': {
            'user': 'root',
            'datadir': self.paths.state / 'mariadb',
            'socket': 'mariadb.sock',  # In datadir, whose path may be long.
            'tmpdir': '.',  # A start empties it, of others' files too.
            'bind-address': layout.LOOPBACK,
            'port': self.settings.port('mariadb'),
            'skip-name-resolve': 'on',
            'max_connections': 1000,
            # A commit outlives a killed server, but doesn't wait for a disk.
            'innodb_flush_log_at_trx_commit': 2,
            'innodb_file_per_table': 'off',
            'innodb_use_native_aio': 'off',
            'sync_frm': 'off',
            'init-file': self.paths.etc / 'init.sql'}}
        if not self.galera:
            self.write_ini('mariadb', ini)
            return
        for node in galera.NODES:
            self.write_ini(node, config.merge(ini, self.galera.ini(node)))
            ini['mysqld'].pop('init-file', None)  # The others copy the first.
            (self.paths.state / node).mkdir(exist_ok=True)
        self.paths.conf('mariadb').write_text(self.galera.haproxy())

    def _write_rabbitmq(self) -> None:
        self.paths.conf('rabbitmq').write_text(
            f'listeners.tcp.1 = {layout.LOOPBACK}:'
            f'{self.settings.port("rabbitmq")}\n'
            f'distribution.listener.interface = {layout.LOOPBACK}\n'
            f'load_definitions = {self.paths.etc / "rabbitmq.json"}\n')
        hosts = ['/', *self.settings.cell_conductors]
        (self.paths.etc / 'rabbitmq.json').write_text(json.dumps({
            'users': [{'name': 'stack', 'password': self.settings.password,
                       'tags': ''}],
            'vhosts': [{'name': name} for name in hosts],
            'permissions': [
                {'user': 'stack', 'vhost': name,
                 **dict.fromkeys(('configure', 'read', 'write'), '.*')}
                for name in hosts]}))

    def _link_peers(self) -> None:
        for host in self.settings.hosts:
            # With Ceph, the hosts share no directory.
            home = (self.paths.host_state(host) if self.ceph
                    else self.paths.state)
            (home / 'instances').mkdir(exist_ok=True)
            link = self.paths.state / 'peers' / self.settings.address(host)
            link.unlink(missing_ok=True)
            link.symlink_to(home / 'instances')

    def write(self, overrides: config.Ini) -> None:
        super().write(overrides)
        for name in CONDUCTORS:
            self.write_ini(name, {'DEFAULT': {'host': name}})
        self._write_mariadb()
        self._write_rabbitmq()
        if self.ceph:
            self.write_ini('ceph', self.ceph.ini())
            self.ceph.link_bindings()
        for folder in ('backups', 'bin', 'cinder', 'peers', 'volumes'):
            (self.paths.state / folder).mkdir(exist_ok=True)
        self._link_peers()
        for name, script in _STAND_INS.items():
            (self.paths.state / 'bin' / name).write_text(script)
            (self.paths.state / 'bin' / name).chmod(0o755)

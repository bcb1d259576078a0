# SPDX-License-Identifier: Apache-2.0
"""The configuration of the full cloud, as changes to the embedded one's."""

from nova_lifecycle_sandbox import config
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
    'mount.nfs': '#!/bin/sh\n',
}


class FullConfig(config.Config):

    def _address(self, name: str) -> str:
        return (f'stack:{self.settings.password}@{layout.LOOPBACK}:'
                f'{self.settings.port(name)}')

    def database_url(self, name: str) -> str:
        return f'mysql+pymysql://{self._address("mariadb")}/{name}'

    def transport_url(self) -> str:
        return f'rabbit://{self._address("rabbitmq")}/'

    def database(self, name: str) -> dict[str, object]:
        return {'connection': self.database_url(name)}

    def nova(self) -> config.Ini:
        return config.merge(super().nova(), {
            'DEFAULT': {
                'compute_driver': 'libvirt.LibvirtDriver',
                # Trashed servers keep their vCPUs, and would soon fill the
                # few that a small machine has. Let memory be the limit.
                'initial_cpu_allocation_ratio': 100.0,
                'shutdown_timeout': 30},
            # As kolla-ansible has it: casts outlive a restart of the broker.
            'oslo_messaging_rabbit': {'rabbit_quorum_queue': True},
            'libvirt': {
                'virt_type': 'qemu',
                'cpu_mode': 'none',
                # Not the volumes' file system, or Nova can't see the mount.
                'nfs_mount_point_base': '/run/volumes'},
        })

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
                'enabled_backends': 'nfs'},
            'database': self.database('cinder'),
            'nova': self.service_auth(),
            'service_user': {
                'send_service_user_token': True, **self.service_auth()},
            'nfs': {
                'volume_driver': 'cinder.volume.drivers.nfs.NfsDriver',
                'nas_host': 'localhost',
                'nas_share_path': self.paths.state / 'volumes',
                'nas_secure_file_operations': 'false',
                'nas_secure_file_permissions': 'false'},
        }

    def services(self) -> dict[str, config.Ini]:
        return {**super().services(), 'cinder': self.cinder()}

    def _write_mariadb(self) -> None:
        account = f"stack@'{layout.LOOPBACK}'"
        (self.paths.etc / 'init.sql').write_text(''.join([
            f'CREATE USER IF NOT EXISTS {account} '
            f"IDENTIFIED BY '{self.settings.password}';\n",
            f'GRANT ALL ON *.* TO {account};\n',
            *(f'CREATE DATABASE IF NOT EXISTS {name} CHARACTER SET utf8;\n'
              for name in (*config.DATABASES, 'cinder'))]))
        self.write_ini('mariadb', {'mysqld': {
            'user': 'root',
            'datadir': self.paths.state / 'mariadb',
            'socket': 'mariadb.sock',  # In datadir, whose path may be long.
            'bind-address': layout.LOOPBACK,
            'port': self.settings.port('mariadb'),
            'skip-name-resolve': 'on',
            'max_connections': 1000,
            # A commit outlives a killed server, but doesn't wait for a disk.
            'innodb_flush_log_at_trx_commit': 2,
            'innodb_file_per_table': 'off',
            'innodb_use_native_aio': 'off',
            'sync_frm': 'off',
            'init-file': self.paths.etc / 'init.sql'}})

    def _write_rabbitmq(self) -> None:
        self.paths.conf('rabbitmq').write_text(
            f'listeners.tcp.1 = {layout.LOOPBACK}:'
            f'{self.settings.port("rabbitmq")}\n'
            f'distribution.listener.interface = {layout.LOOPBACK}\n'
            f'default_user = stack\n'
            f'default_pass = {self.settings.password}\n')

    def write(self, overrides: config.Ini) -> None:
        super().write(overrides)
        for name in CONDUCTORS:
            self.write_ini(name, {'DEFAULT': {'host': name}})
        self._write_mariadb()
        self._write_rabbitmq()
        for folder in ('bin', 'volumes', 'cinder'):
            (self.paths.state / folder).mkdir(exist_ok=True)
        for name, script in _STAND_INS.items():
            (self.paths.state / 'bin' / name).write_text(script)
            (self.paths.state / 'bin' / name).chmod(0o755)

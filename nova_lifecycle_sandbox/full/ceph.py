# SPDX-License-Identifier: Apache-2.0
"""A Ceph of one monitor, one manager and one OSD, with no authentication."""

from collections import abc
import json
import os
import pathlib
import subprocess
import sys
import uuid

from nova_lifecycle_sandbox import config
from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import ports

SERVICES = ('ceph-mon', 'ceph-mgr', 'ceph-osd')
PROGRAMS = (*SERVICES, 'ceph', 'monmaptool', 'rbd')
POOLS = ('vms', 'images', 'volumes')
# PyPI has no bindings, so the services borrow Debian's.
_BINDINGS = pathlib.Path('/usr/lib/python3/dist-packages')
_SIZE = 200 << 30


def _bindings() -> list[pathlib.Path]:
    return [path for name in ('rados', 'rbd') for path in _BINDINGS.glob(
        f'{name}.{sys.implementation.cache_tag}-*.so')]


def check_machine() -> None:
    if len(_bindings()) != 2:
        raise errors.SandboxError(
            '--ceph needs python3-rbd, and the version of Python that Debian '
            'built it for. Run: tools/install-sandbox-packages')


class Ceph:

    def __init__(self, paths: layout.Layout, settings: layout.Settings):
        self.conf = paths.conf('ceph')
        self.modules = paths.state / 'python'
        self._paths = paths
        self._home = paths.state / 'ceph'
        self._fsid = uuid.uuid5(uuid.NAMESPACE_URL, str(paths.root))
        first = settings.blocks['ceph']
        self.ports = range(first, first + ports.USABLE)
        self._address = f'v2:{layout.LOOPBACK}:{first}'
        # Nova and Cinder read only a monitor's address in the old protocol.
        self._monitor = f'[{self._address},v1:{layout.LOOPBACK}:{first + 1}]'

    def ini(self) -> config.Ini:
        daemon: dict[str, object] = {
            'public_addr': layout.LOOPBACK, 'cluster_addr': layout.LOOPBACK,
            'ms_bind_msgr1': 'false'}
        return {'global': {
            'fsid': self._fsid,
            'mon_host': self._address,
            'ms_bind_port_min': self.ports[2],
            'ms_bind_port_max': self.ports[-1],
            **{f'auth_{who}_required': 'none'
               for who in ('cluster', 'service', 'client')},
            'admin_socket': '""',
            'log_file': '""',
            'mon_cluster_log_file': os.devnull,
            'crash_dir': self._home,
            'run_dir': self._paths.run,
            **{f'{kind}_data': self._home / kind
               for kind in ('mon', 'mgr', 'osd')},
            'mgr_module_path': self._home / 'mgr',
            'mon_data_avail_crit': 1,
            'bluestore_block_size': _SIZE,
            'osd_memory_target': 1 << 30,
            'osd_crush_chooseleaf_type': 0,
            'osd_pool_default_size': 1,
            'osd_pool_default_pg_autoscale_mode': 'off',
            'rbd_default_features': 1,
        }, **dict.fromkeys(('mgr', 'osd'), daemon)}

    def command(self, name: str) -> abc.Sequence[object]:
        return (name, '-f', '--conf', self.conf, '--err-to-stderr',
                '--id', '0' if name == 'ceph-osd' else 'a')

    def run(self, program: str, *argv: object) -> str:
        done = subprocess.run(
            [program, '--conf', self.conf, *map(str, argv)], text=True,
            capture_output=True, timeout=300,
            env={'PATH': '/usr/bin:/usr/sbin'})
        if done.returncode:
            raise errors.SandboxError(f'{program} said: {done.stderr}')
        return done.stdout

    def link_bindings(self) -> None:
        self.modules.mkdir(exist_ok=True)
        for path in _bindings():
            (self.modules / path.name).unlink(missing_ok=True)
            (self.modules / path.name).symlink_to(path)

    def make_monitor(self) -> None:
        for kind in ('mon', 'mgr', 'osd'):
            (self._home / kind).mkdir(parents=True)
        monmap = self._home / 'monmap'
        self.run('monmaptool', '--create', '--fsid', self._fsid, '--addv', 'a',
                 self._monitor, monmap)
        self.run('ceph-mon', '--mkfs', '--id', 'a', '--monmap', monmap)

    def make_storage(self) -> None:
        """The monitor has to be running."""
        osd = uuid.uuid4()
        self.run('ceph', 'osd', 'new', osd)
        self.run('ceph-osd', '--mkfs', '--id', '0', '--osd-uuid', osd)
        for pool in POOLS:
            self.run('ceph', 'osd', 'pool', 'create', pool, 4)

    def images(self, pool: str) -> list[str]:
        """List a pool's images, and its snapshots as ``IMAGE@SNAPSHOT``."""
        return [
            '@'.join(each[key] for key in ('image', 'snapshot') if key in each)
            for each in json.loads(self.run(
                'rbd', 'ls', '--long', '--format=json', pool))]

    def nova(self) -> config.Ini:
        return {
            'libvirt': {'images_type': 'rbd', 'images_rbd_pool': 'vms',
                        'images_rbd_ceph_conf': self.conf},
            'workarounds': {'ensure_libvirt_rbd_instance_dir_cleanup': True}}

    def glance(self) -> config.Ini:
        return {
            # With the address of an image, Nova and Cinder clone it.
            'DEFAULT': {'enabled_backends': 'rbd:rbd',
                        'show_image_direct_url': True},
            'glance_store': {'default_backend': 'rbd'},
            'rbd': {'rbd_store_pool': 'images',
                    'rbd_store_ceph_conf': self.conf}}

    def cinder(self) -> config.Ini:
        return {
            'DEFAULT': {'enabled_backends': 'rbd'},
            'rbd': {'volume_driver': 'cinder.volume.drivers.rbd.RBDDriver',
                    'rbd_pool': 'volumes', 'rbd_ceph_conf': self.conf}}

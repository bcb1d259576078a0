# SPDX-License-Identifier: Apache-2.0
"""Process 1 of a compute host: ``python -m ...host DIR NAME``.

It runs in mount, PID, UTS, IPC and network namespaces of its own, so killing
it is a power cut: libvirt, nova-compute and the guests die at once, and the
disks remain. The host has no KVM, no cgroups, no way to change the machine's
kernel settings, and no network but a relay to the cloud's own ports.
"""

import ctypes
import os
import pathlib
import socket
import subprocess
import sys
import time
import uuid

from nova_lifecycle_sandbox.full import relay
from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import ports

_CLONE_NEWNET = 0x40000000
_DEVICES = ('null', 'zero', 'full', 'random', 'urandom', 'tty', 'net/tun')
_CONFINED = (
    'setpriv', '--bounding-set=-sys_module,-sys_boot,-sys_rawio,-sys_time')
_LIBVIRT_FOLDERS = ('lib', 'log', 'cache')
_RESTART_PAUSE = 2
_QEMU_CONF = """\
user = "root"
group = "root"
security_driver = "none"
cgroup_controllers = []
namespaces = []
remember_owner = 0
max_core = 0
"""


def _call(*argv: object) -> int:
    """Run a program. As process 1, collect every orphan meanwhile."""
    program = subprocess.Popen([str(word) for word in argv])
    while (ended := os.wait())[0] != program.pid:
        pass
    program.returncode = os.waitstatus_to_exitcode(ended[1])
    return program.returncode


def _run(*argv: object) -> None:
    if status := _call(*argv):
        sys.exit(f'{" ".join(map(str, argv))} ended with {status}')


def _bind(source: pathlib.Path, target: str) -> None:
    _run('mount', '--bind', source, target)


def _isolate_network(settings: layout.Settings) -> None:
    bridge = relay.Relay()
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), 'Could not unshare the network')
    _run('ip', 'link', 'set', 'lo', 'up')
    for name in (*settings.apis, 'rabbitmq'):
        bridge.forward(settings.port(name))
    if first := settings.blocks.get('ceph'):
        for port in range(first, first + ports.USABLE):
            bridge.forward(port)


def _isolate_kernel(disk: pathlib.Path) -> None:
    # Unmounted, not covered: libvirt finds cgroups in the list of mounts.
    _run('umount', '--lazy', '/sys')
    _run('umount', '--lazy', '--all', '--types', 'cgroup,cgroup2')
    _run('mount', '-t', 'sysfs', '-o', 'ro', 'sys', '/sys')
    _run('mount', '--bind', '-o', 'ro', '/proc/sys', '/proc/sys')
    _run('mount', '-t', 'tmpfs', 'run', '/run')
    dev = disk / 'dev'
    dev.mkdir(exist_ok=True)
    _run('mount', '-t', 'tmpfs', 'dev', dev)
    for folder in ('net', 'pts', 'shm'):
        (dev / folder).mkdir()
    for name in _DEVICES:
        device = os.stat(f'/dev/{name}')
        os.mknod(dev / name, device.st_mode, device.st_rdev)
    (dev / 'ptmx').symlink_to('pts/ptmx')
    (dev / 'fd').symlink_to('/proc/self/fd')
    _bind(dev, '/dev')
    _run('mount', '-t', 'devpts', '-o', 'newinstance,ptmxmode=666', 'pts',
         '/dev/pts')


def _set_up_libvirt(name: str, disk: pathlib.Path) -> None:
    for folder in _LIBVIRT_FOLDERS:
        (disk / folder).mkdir(exist_ok=True)
        os.makedirs(f'/var/{folder}/libvirt', exist_ok=True)
        _bind(disk / folder, f'/var/{folder}/libvirt')
    etc = disk / 'etc'
    (etc / 'libvirt').mkdir(parents=True, exist_ok=True)
    (etc / 'libvirt/qemu.conf').write_text(_QEMU_CONF)
    (etc / 'libvirt/libvirtd.conf').write_text(
        f'auth_unix_rw = "none"\nauth_unix_ro = "none"\n'
        f'host_uuid = "{uuid.uuid5(uuid.NAMESPACE_DNS, name)}"\n')
    # libvirt looks up its built-in user before it reads qemu.conf.
    (etc / 'passwd').write_text(
        'root:x:0:0::/:/bin/sh\nlibvirt-qemu:x:64055:64055::/:/bin/false\n')
    (etc / 'group').write_text('root:x:0:\nlibvirt-qemu:x:64055:\n')
    (etc / 'hosts').write_text(f'{layout.LOOPBACK} {name} localhost\n')
    for path in etc.iterdir():
        _bind(path, f'/etc/{path.name}')


def _start_libvirt() -> None:
    _run(*_CONFINED, 'virtlogd', '--daemon')
    _run(*_CONFINED, 'libvirtd', '--daemon')
    _run('virsh', '--quiet', '--connect', 'qemu:///system', 'version')


def _supervise(conf: pathlib.Path) -> int:
    """Restart nova-compute as systemd would, unless it never got going."""
    restarted = False
    while True:
        status = _call(*_CONFINED, 'nova-compute', '--config-file', conf)
        if status >= 0 and not restarted:
            return status or 1
        restarted = True
        print(f'nova-compute ended with {status}; restarting it', flush=True)
        time.sleep(_RESTART_PAUSE)


def main(directory: str, name: str) -> int:
    if os.getpid() != 1:
        sys.exit('Only "nova-lifecycle sandbox" may start a host.')
    paths = layout.Layout(directory)
    socket.sethostname(name)
    _isolate_network(paths.load())
    _isolate_kernel(paths.host_state(name))
    _set_up_libvirt(name, paths.host_state(name))
    _start_libvirt()
    return _supervise(paths.conf(name))


if __name__ == '__main__':
    sys.exit(main(*sys.argv[1:]))

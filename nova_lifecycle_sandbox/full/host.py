# SPDX-License-Identifier: Apache-2.0
"""Process 1 of a compute host: ``python -m ...host DIR NAME``.

It runs in mount, PID, UTS, IPC and network namespaces of its own, so killing
it is a power cut: libvirt, nova-compute and the guests die at once, and the
disks remain. The host has no KVM, no cgroups, no way to change the machine's
kernel settings, and no network but a relay to the cloud's own ports and a link
to the sandbox's switch, which joins the hosts and nothing else.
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
# The switch's network namespace, which is open when this process starts.
_SWITCH = '/proc/1/fd/3'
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


def _join_switch(paths: layout.Layout, name: str, address: str) -> None:
    # The address is a loopback one, so that nobody outside the sandbox's
    # namespaces who tries it reaches the machine's network.
    _run('ip', 'address', 'del', f'{layout.LOOPBACK}/8', 'dev', 'lo')
    _run('ip', 'address', 'add', f'{layout.LOOPBACK}/32', 'dev', 'lo')
    on_switch = ('nsenter', f'--net={_SWITCH}', 'ip', 'link')
    # The kernel is in no hurry to remove the link of the host's last life.
    subprocess.run([*on_switch, 'del', name], stderr=subprocess.DEVNULL)
    _run('ip', 'link', 'add', 'name', 'eth0', 'address',
         f'02:00:00:00:00:{int(address.rpartition(".")[2]):02x}',
         'type', 'veth', 'peer', 'name', name, 'netns', _SWITCH)
    pathlib.Path('/proc/sys/net/ipv4/conf/eth0/route_localnet').write_text('1')
    _run('ip', 'address', 'add', f'{address}/24', 'dev', 'eth0',
         'scope', 'global')
    _run('ip', 'link', 'set', 'eth0', 'up')
    _run(*on_switch, 'set', name, 'master', 'switch',
         'down' if paths.partition_mark(name).exists() else 'up')


def _isolate_network(paths: layout.Layout, name: str) -> None:
    settings = paths.load()
    bridge = relay.Relay()
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), 'Could not unshare the network')
    _run('ip', 'link', 'set', 'lo', 'up')
    _join_switch(paths, name, settings.address(name))
    bridge.answer(settings.address(name), settings.host_port)
    for service in (*settings.apis, 'rabbitmq'):
        bridge.forward(settings.port(service), paths.partition_mark(name))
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


def _set_up_libvirt(name: str, address: str, disk: pathlib.Path) -> None:
    for folder in _LIBVIRT_FOLDERS:
        (disk / folder).mkdir(exist_ok=True)
        os.makedirs(f'/var/{folder}/libvirt', exist_ok=True)
        _bind(disk / folder, f'/var/{folder}/libvirt')
    etc = disk / 'etc'
    (etc / 'libvirt').mkdir(parents=True, exist_ok=True)
    (etc / 'libvirt/qemu.conf').write_text(_QEMU_CONF)
    (etc / 'libvirt/libvirtd.conf').write_text(
        f'auth_unix_rw = "none"\nauth_unix_ro = "none"\n'
        f'listen_tls = 0\nlisten_tcp = 1\nauth_tcp = "none"\n'
        f'listen_addr = "{address}"\n'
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
    _run(*_CONFINED, 'libvirtd', '--daemon', '--listen')
    _run('virsh', '--quiet', '--connect', 'qemu:///system', 'version')


def _supervise(conf: pathlib.Path, hold: pathlib.Path) -> int:
    """Restart nova-compute as systemd would, unless it never got going."""
    restarted = False
    while True:
        while hold.exists():
            time.sleep(_RESTART_PAUSE)
        status = _call(
            *_CONFINED, sys.executable, '-P', '-m',
            'nova_lifecycle_sandbox.full.compute', '--config-file', conf)
        if status >= 0 and not restarted:
            return status or 1
        restarted = True
        print(f'nova-compute ended with {status}', flush=True)
        time.sleep(_RESTART_PAUSE)


def main(directory: str, name: str) -> int:
    if os.getpid() != 1:
        sys.exit('Only "nova-lifecycle sandbox" may start a host.')
    paths = layout.Layout(directory)
    socket.sethostname(name)
    settings, disk = paths.load(), paths.host_state(name)
    _isolate_network(paths, name)
    _isolate_kernel(disk)
    if settings.shape.ceph:  # Its own, but a migration needs the same path.
        _bind(disk / 'instances', str(paths.state / 'instances'))
    _set_up_libvirt(name, settings.address(name), disk)
    _start_libvirt()
    return _supervise(paths.conf(name), paths.service_mark(name))


if __name__ == '__main__':
    sys.exit(main(*sys.argv[1:]))

# SPDX-License-Identifier: Apache-2.0
"""Build the image ``tiny``: Debian's cloud kernel and BusyBox."""

import pathlib
import shutil
import subprocess
import tempfile

from nova_lifecycle_sandbox import errors

# Unpacked by tools/install-sandbox-packages.
KERNEL = pathlib.Path('/var/cache/nova-lifecycle/kernel')
_MODULES = 'virtio_pci virtio_blk ata_piix sr_mod isofs evdev button'
_BOOT_KIB = 20 * 1024

# The guest's record, "ID BOOTS", is the sector after the boot file system.
# nova_lifecycle_sandbox.console reads what this prints.
_INIT = f"""#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
modprobe -a {_MODULES} 2>/dev/null
acpid -l /dev/null -p /acpid.pid
record={_BOOT_KIB * 2}
set -- $(dd if=/dev/vda skip=$record count=1 2>/dev/null | tr -d '\\0')
disk=${{1:-$(tr -d - </proc/sys/kernel/random/uuid)}}
boots=$((${{2:-0}} + 1))
echo $disk $boots | dd of=/dev/vda seek=$record conv=sync,fsync 2>/dev/null
drive="no config drive"
if mount -t iso9660 -o ro /dev/sr0 /mnt 2>/dev/null; then
    drive="meta_data.json: $(cat /mnt/openstack/latest/meta_data.json)"
fi
printf 'GUEST %s\\n' "boot number $boots on disk $disk" "$drive" ready
while :; do sleep 86400; done
"""
_POWER_BUTTON = '#!/bin/sh\npoweroff -f\n'
# The kernel's own messages would break into the guest's lines.
_SYSLINUX = """DEFAULT tiny
LABEL tiny
KERNEL vmlinuz
APPEND initrd=initrd console=ttyS0 loglevel=1 no_timer_check mitigations=off \
cryptomgr.notests audit=0 noreplace-smp
"""


def _run(*argv: object, cwd: pathlib.Path, stdin: bytes = b'') -> bytes:
    done = subprocess.run(
        [str(word) for word in argv], cwd=cwd, input=stdin,
        capture_output=True, env={'PATH': '/usr/sbin:/usr/bin:/sbin:/bin'})
    if done.returncode:
        raise errors.SandboxError(
            f'Could not build the guest image: {argv[0]} said '
            f'{done.stderr.decode(errors="replace")}')
    return done.stdout


def _initrd(root: pathlib.Path, version: str) -> bytes:
    for folder in ('bin', 'dev', 'proc', 'mnt', 'etc/acpi/PWRF'):
        (root / folder).mkdir(parents=True)
    shutil.copy('/bin/busybox', root / 'bin')
    for name, text in (('init', _INIT),
                       ('etc/acpi/PWRF/00000080', _POWER_BUTTON)):
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    needed = _run('modprobe', '--dirname', KERNEL, '--set-version', version,
                  '--all', '--show-depends', *_MODULES.split(), cwd=root)
    for line in needed.decode().splitlines():
        if line.startswith('insmod '):
            module = pathlib.Path(line.split()[1])
            copy = root / module.relative_to(KERNEL)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(module, copy)
    _run('depmod', '--basedir', root, version, cwd=root)
    names = '\n'.join(
        str(path.relative_to(root)) for path in sorted(root.rglob('*')))
    return _run('cpio', '--create', '--format=newc', cwd=root,
                stdin=names.encode())


def build(disk_format: str = 'qcow2') -> bytes:
    """Return the image, as ``qcow2`` or ``raw``."""
    (kernel,) = KERNEL.glob('boot/vmlinuz-*')
    with tempfile.TemporaryDirectory() as name:
        work = pathlib.Path(name)
        (work / 'initrd').write_bytes(
            _initrd(work / 'root', kernel.name.removeprefix('vmlinuz-')))
        (work / 'syslinux.cfg').write_text(_SYSLINUX)
        shutil.copy(kernel, work / 'vmlinuz')
        size = _BOOT_KIB + 1024
        for command in (
            f'mkfs.vfat -C raw {_BOOT_KIB}',
            'mcopy -i raw vmlinuz initrd syslinux.cfg ::',
            'syslinux --install raw',
            f'truncate --size {size}K raw',
            'qemu-img convert -f raw -O qcow2 raw qcow2',
        ):
            _run(*command.split(), cwd=work)
        return (work / disk_format).read_bytes()

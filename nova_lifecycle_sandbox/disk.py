# SPDX-License-Identifier: Apache-2.0
"""The files of one fake guest: its disk, config drive and console log."""

import json
import pathlib
import shutil
import typing as ty
import uuid

from nova_lifecycle_sandbox import layout

_MAGIC = 'nova-lifecycle sandbox disk\n'
MAX_SIZE = 4096


class GuestFiles:
    """A server's directory, on shared storage or on its host."""

    def __init__(self, directory: pathlib.Path) -> None:
        self.directory = directory
        self.disk = directory / 'disk'
        self.config_drive = directory / 'disk.config'
        self.rescue_config_drive = directory / 'disk.config.rescue'
        self._console = directory / 'console.log'

    def create_disk(self, image: bytes) -> None:
        """Copy a snapshot; any other image gives a new, blank disk."""
        self.directory.mkdir(parents=True, exist_ok=True)
        try:
            magic, _, rest = image.decode().partition('\n')
            content = json.loads(rest) if f'{magic}\n' == _MAGIC else {}
            self._write(str(content['id']), int(content['boots']))
        except (ValueError, TypeError, KeyError):
            self._write(uuid.uuid4().hex, 0)

    def _write(self, disk_id: str, boots: int) -> None:
        layout.write_atomically(
            self.disk, _MAGIC + json.dumps({'id': disk_id, 'boots': boots}))

    def _read(self) -> ty.Any:
        return json.loads(self.disk.read_text().removeprefix(_MAGIC))

    def boot(self) -> None:
        """Do what the image ``tiny`` does on a real hypervisor."""
        content = self._read()
        boots = content['boots'] + 1
        self._write(content['id'], boots)
        self._announce(f'boot number {boots} on disk {content["id"]}',
                       self.config_drive)

    def boot_rescue(self) -> None:
        self._announce(f'boot number 1 on disk {uuid.uuid4().hex}',
                       self.rescue_config_drive)

    def _announce(self, boot: str, drive: pathlib.Path) -> None:
        found = (f'meta_data.json: {drive.read_text()}' if drive.exists()
                 else 'no config drive')
        with self._console.open('a') as console:
            console.write(f'GUEST {boot}\nGUEST {found}\nGUEST ready\n')

    def console(self) -> str:
        return self._console.read_text() if self._console.exists() else ''

    def delete(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)

# SPDX-License-Identifier: Apache-2.0
"""A host's power, which the commands and the host's BMCs all switch."""

from collections import abc
import contextlib
import fcntl
import json
import subprocess
import sys

from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import processes

_SHUTDOWN = 4  # nova.compute.power_state, which is slow to import.


class Supply:

    def __init__(
        self, paths: layout.Layout, host: str,
        running: processes.Processes | None = None,
    ) -> None:
        self.host = host
        self._paths = paths
        self._processes = running or processes.Processes(paths)
        self._full = paths.load().full

    @contextlib.contextmanager
    def switching(self) -> abc.Iterator[None]:
        with (self._paths.run / f'{self.host}.power').open('w') as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def is_on(self) -> bool:
        if self._full:
            return self._processes.find(self.host) is not None
        # Here the process is only nova-compute, and the guests outlive it.
        return not self._paths.failed_mark(self.host).exists()

    def cut(self) -> None:
        """Return once nothing runs on the host."""
        with self.switching():
            self._processes.kill(self.host)
            self._stop_fake_guests()
            self._paths.service_mark(self.host).unlink(missing_ok=True)
            self._paths.failed_mark(self.host).touch()

    def _stop_fake_guests(self) -> None:
        for path in self._paths.guests(self.host).glob('[!.]*'):
            guest = json.loads(path.read_text())
            layout.write_atomically(
                path, json.dumps(guest | {'state': _SHUTDOWN, 'on': False}))

    def restore(self) -> None:
        """Start the host if it is off, and don't wait for it."""
        if not self.is_on():
            # Through a process that ends: a child would die with its BMC.
            subprocess.run(
                [sys.executable, '-P', '-m', 'nova_lifecycle_sandbox.serve',
                 'power_on', self.host], cwd=self._paths.root, check=True)

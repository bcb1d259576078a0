# SPDX-License-Identifier: Apache-2.0
"""Answer for the hosts when a witness tries their addresses.

On loopback the kernel refuses a connection at once, which is what a live
machine does. A dead one says nothing. So this keeps a port of each host
bound, and lets its queue fill while that host is off or cut off.
"""

import contextlib
import select
import socket
import sys

from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import power

_POLL_INTERVAL = 0.5


class Port:

    def __init__(self, paths: layout.Layout, host: str) -> None:
        settings = paths.load()
        self._supply = power.Supply(paths, host)
        self._partition = paths.partition_mark(host)
        self._address = (settings.address(host), settings.host_port)
        self._listener = socket.create_server(self._address)
        self._listener.setblocking(False)
        self._plug: socket.socket | None = None

    def fileno(self) -> int:
        return self._listener.fileno()

    def serve(self) -> bool:
        """Follow the host's state, and return whether it answers."""
        if not self._supply.is_on() or self._partition.exists():
            if not self._plug:
                self._listener.listen(0)
                self._plug = socket.socket()
                self._plug.setblocking(False)
                self._plug.connect_ex(self._address)
            return False
        if self._plug:
            self._plug.close()
            self._plug = None
            self._listener.listen()
        with contextlib.suppress(BlockingIOError):
            while True:
                self._listener.accept()[0].close()
        return True


def main(directory: str) -> None:
    paths = layout.Layout(directory)
    ports = [Port(paths, host) for host in paths.load().hosts]
    while True:
        answering = [port for port in ports if port.serve()]
        select.select(answering, [], [], _POLL_INTERVAL)


if __name__ == '__main__':
    main(*sys.argv[1:])

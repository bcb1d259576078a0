# SPDX-License-Identifier: Apache-2.0
"""Carry a host's connections to the machine's loopback, and nowhere else."""

import asyncio
import contextlib
import functools
import pathlib
import socket
import threading
import typing as ty

from nova_lifecycle_sandbox import layout

_POLL_INTERVAL = 0.5


async def _copy(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter,
    barrier: pathlib.Path | None,
) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while True:
            data = await reader.read(1 << 16)
            while barrier and barrier.exists():
                await asyncio.sleep(_POLL_INTERVAL)
            if not data:
                break
            writer.write(data)
            await writer.drain()


async def _forward(
    port: int, barrier: pathlib.Path | None, reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    try:
        far_reader, far_writer = await asyncio.open_connection(
            layout.LOOPBACK, port)
    except OSError:
        writer.close()
    else:
        await asyncio.gather(
            _copy(reader, far_writer, barrier),
            _copy(far_reader, writer, barrier))


class Relay:
    """A thread that stays in the network namespace in which it was made.

    A namespace belongs to a thread, and a socket to the namespace that made
    it. So the creator can move to a new namespace and listen there, while
    this thread makes the onward connections in the old one.
    """

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._servers: list[asyncio.Server] = []
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        self._loop.run_forever()

    def _serve(self, address: str, port: int, handler: ty.Any) -> None:
        listener = socket.create_server((address, port))
        self._servers.append(asyncio.run_coroutine_threadsafe(
            asyncio.start_server(handler, sock=listener), self._loop).result())

    def forward(self, port: int, barrier: pathlib.Path | None = None) -> None:
        """Relay a port. Nothing passes while the file BARRIER exists."""
        self._serve(
            layout.LOOPBACK, port, functools.partial(_forward, port, barrier))

    def answer(self, address: str, port: int) -> None:
        """Accept connections, only to close them."""
        self._serve(address, port, lambda reader, writer: writer.close())

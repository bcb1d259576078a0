# SPDX-License-Identifier: Apache-2.0
"""Carry a host's connections to the machine's loopback, and nowhere else."""

import asyncio
import contextlib
import functools
import socket
import threading

from nova_lifecycle_sandbox import layout


async def _copy(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter,
) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()


async def _forward(
    port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter,
) -> None:
    try:
        far_reader, far_writer = await asyncio.open_connection(
            layout.LOOPBACK, port)
    except OSError:
        writer.close()
    else:
        await asyncio.gather(
            _copy(reader, far_writer), _copy(far_reader, writer))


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

    def forward(self, port: int) -> None:
        listener = socket.create_server((layout.LOOPBACK, port))
        self._servers.append(asyncio.run_coroutine_threadsafe(
            asyncio.start_server(
                functools.partial(_forward, port), sock=listener),
            self._loop).result())

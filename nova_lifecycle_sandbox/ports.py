# SPDX-License-Identifier: Apache-2.0
"""Find a block of free loopback ports."""

from collections import abc
import contextlib
import random
import socket

from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import layout

# Below Linux's ephemeral range, so that no outgoing connection takes the
# port of a service while that service restarts.
_BLOCK_SIZE = len(layout.PORT_NAMES) + 1
#: The ports of a block that its services may use.
USABLE = _BLOCK_SIZE - 1
_BLOCKS = range(20000, 32000, _BLOCK_SIZE)


def _listen(port: int) -> socket.socket:
    return socket.create_server((layout.LOOPBACK, port))


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((layout.LOOPBACK, port)) == 0


def _claim(first: int) -> socket.socket | None:
    with contextlib.ExitStack() as stack:
        try:
            guard = stack.enter_context(_listen(first + _BLOCK_SIZE - 1))
            for port in range(first, first + _BLOCK_SIZE - 1):
                _listen(port).close()
        except OSError:
            return None
        stack.pop_all()
        return guard


@contextlib.contextmanager
def reserved(wanted: int | None = None) -> abc.Iterator[int]:
    """Yield the first port of a free block.

    The block's spare last port stays bound meanwhile, which keeps another
    sandbox that is starting from choosing the same block.
    """
    for first in [wanted] if wanted else random.sample(_BLOCKS, 50):
        if guard := _claim(first):
            with guard:
                yield first
            return
    if wanted:
        raise errors.SandboxError(
            f'This sandbox needs ports {wanted} to '
            f'{wanted + _BLOCK_SIZE - 1}, and one of them is in use. Free '
            f'it, or make a new sandbox in another directory.')
    raise errors.SandboxError('Found no free loopback ports.')

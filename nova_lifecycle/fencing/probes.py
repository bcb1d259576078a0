# SPDX-License-Identifier: Apache-2.0
"""Whether anything answers at an address. Conductors and computes run it."""

from collections import abc
import errno
import ipaddress
import socket
import typing as ty

from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types

_NOBODY_THERE = (errno.EHOSTUNREACH, errno.EHOSTDOWN, errno.ENETUNREACH)


class Address(ty.NamedTuple):
    ip: str
    port: int

    def __str__(self) -> str:
        ip = f'[{self.ip}]' if ':' in self.ip else self.ip
        return f'{ip}:{self.port}'


def _answers(address: Address, timeout: float) -> bool:
    # No name is looked up: a resolver's trouble would pass for silence.
    ipaddress.ip_address(address.ip)
    try:
        socket.create_connection(address, timeout).close()
    except (ConnectionRefusedError, ConnectionResetError):
        # A kernel that refuses a connection can run guests too.
        return True
    except OSError as error:
        if isinstance(error, TimeoutError) or error.errno in _NOBODY_THERE:
            return False
        raise
    return True


def answering(addresses: abc.Iterable[Address], timeout: float) -> list[str]:
    """Return those that answer. A fault of this machine's own is raised."""
    by_name = {str(address): address for address in addresses}
    found = rpc.ask_hosts(
        by_name, lambda name: _answers(by_name[name], timeout))
    return [name for name, answers in found.items() if answers]


class ComputeEndpoint:
    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        pass

    def probe_addresses(
        self, context: types.Context, addresses: list[tuple[str, int]],
        seconds: int,
    ) -> list[str]:
        return answering((Address(*each) for each in addresses), seconds)

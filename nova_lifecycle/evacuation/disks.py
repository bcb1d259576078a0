# SPDX-License-Identifier: Apache-2.0
"""Find the hosts that can see a server's disks. Only they can tell."""

from collections import abc

from nova_lifecycle.adapters import evacuation_hosts
from nova_lifecycle.adapters import types
from nova_lifecycle import clock

#: How long answers are believed, in seconds.
MAX_AGE = 300


class Finder:
    """Asks each host once about all the servers of a job.

    Where storage is shared, only the destinations are ever asked. The rest of
    the cell is asked after the first no.
    """

    def __init__(self, server_ids: abc.Iterable[str]) -> None:
        self._server_ids = sorted(server_ids)
        self._asked_about = frozenset(self._server_ids)
        self._answers: dict[str, frozenset[str] | None] = {}
        self._expires_at = clock.after(MAX_AGE)

    def is_good_for(self, server_ids: abc.Iterable[str]) -> bool:
        return (clock.now() < self._expires_at and
                self._asked_about.issuperset(server_ids))

    @property
    def silent(self) -> frozenset[str]:
        return frozenset(
            host for host, seen in self._answers.items() if seen is None)

    def forget_silent(self) -> None:
        for host in self.silent:
            del self._answers[host]

    def ask(self, context: types.Context, hosts: abc.Iterable[str]) -> None:
        if unasked := [host for host in hosts if host not in self._answers]:
            self._answers.update(evacuation_hosts.ask_about_disks(
                context, unasked, self._server_ids))

    def witnesses(self, server_id: str) -> tuple[set[str], set[str]]:
        """Return the hosts that have said yes, and those that have said no."""
        answered = self._answers.keys() - self.silent
        yes = {host for host in answered
               if server_id in (self._answers[host] or ())}
        return yes, answered - yes

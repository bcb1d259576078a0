# SPDX-License-Identifier: Apache-2.0
"""Find the hosts that can see a server's disks. Only they can tell."""

from collections import abc

from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import clock

#: How long answers are believed, in seconds.
MAX_AGE = 300


class Finder:
    """Asks each host once about all the servers of a job.

    Where storage is shared, only the destinations are ever asked. The rest of
    the cell is asked after the first answer that is not a yes.
    """

    def __init__(self, server_ids: abc.Iterable[str]) -> None:
        self._server_ids = sorted(server_ids)
        self._asked_about = frozenset(self._server_ids)
        self._seen: dict[str, dict[str, bool]] = {}
        #: The hosts that are not to be asked again.
        self.asked: frozenset[str] = frozenset()
        self.silent: frozenset[str] = frozenset()
        self.outdated: frozenset[str] = frozenset()
        self._expires_at = clock.after(MAX_AGE)

    def is_good_for(self, server_ids: abc.Iterable[str]) -> bool:
        return (clock.now() < self._expires_at and
                self._asked_about.issuperset(server_ids))

    def forget_doubts(self) -> None:
        """Let hosts be asked again about what they have left open."""
        self.asked = frozenset(
            host for host in self.asked - self.silent - self.outdated
            if self._seen[host].keys() >= self._asked_about)
        self.silent = self.outdated = frozenset()

    def ask(self, context: types.Context, hosts: abc.Iterable[str]) -> None:
        questions = {
            host: [each for each in self._server_ids
                   if each not in self._seen.get(host, ())]
            for host in hosts if host not in self.asked}
        for host, sight in storage.ask_about_disks(
                context, questions).items():
            self.asked |= {host}
            if sight is None:
                self.silent |= {host}
                continue
            self._seen.setdefault(host, {}).update(sight.seen)
            if sight.outdated:
                self.outdated |= {host}

    def witnesses(self, server_id: str) -> tuple[set[str], set[str]]:
        """Return the hosts that have said yes, and those that have said no."""
        said = {host: seen[server_id] for host, seen in self._seen.items()
                if server_id in seen}
        yes = {host for host, answer in said.items() if answer}
        return yes, said.keys() - yes

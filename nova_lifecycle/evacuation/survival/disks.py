# SPDX-License-Identifier: Apache-2.0
"""Find which hosts could reach each server's disks, with a question a host.

Each host names its store, and looks there for the disks of one neighbour's
servers. A disk that another host has seen is within reach of all the hosts
with that host's store.
"""

import collections
from collections import abc
import time
import typing as ty

from nova_lifecycle.adapters.nova import census
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types

#: After so many seconds no more hosts are asked: their queue may be away.
PATIENCE = 20
#: In so many stores the disks of a host that is silent are looked for.
MAX_STORES = 8

Hosts: ty.TypeAlias = frozenset[str]


class Map:

    def __init__(
        self, context: types.Context, hosts: abc.Collection[str],
        servers: abc.Iterable[census.Server],
    ) -> None:
        """:param hosts: those that are up."""
        self._context = context
        self._deadline = time.monotonic() + PATIENCE
        self._disks: dict[str, dict[str, abc.Sequence[str]]] = (
            collections.defaultdict(dict))
        for server in servers:
            if server.own_disks:
                self._disks[server.host][server.uuid] = server.own_disks
        self._store_of: dict[str, str] = {}
        #: By a server's host, and then by the host that has looked.
        self._seen: dict[str, dict[str, dict[str, bool]]] = (
            collections.defaultdict(dict))
        #: Hosts that have failed to look in their own store.
        self._unsound: set[str] = set()
        # If all share one store, these are the only questions.
        self._ask({host: [] for host in hosts} | self._ring(sorted(hosts)))
        self._ask(self._second_round())
        #: The hosts that a job would use.
        self.answered = frozenset(self._store_of)
        self.silent = frozenset(hosts) - self.answered
        self._stores = {
            store: frozenset(members) - self._unsound
            for store, members in self._members().items()}

    def _members(self) -> dict[str, list[str]]:
        members = collections.defaultdict(list)
        for host, store in sorted(self._store_of.items()):
            members[store].append(host)
        return members

    def _ring(self, hosts: abc.Sequence[str]) -> dict[str, list[str]]:
        return {host: [hosts[at - 1]] for at, host in enumerate(hosts)
                if len(hosts) > 1 and hosts[at - 1] in self._disks}

    def _second_round(self) -> dict[str, list[str]]:
        stores = sorted(self._members().values(), key=len, reverse=True)
        questions = collections.defaultdict(list)
        for members in stores:
            for host, (source,) in self._ring(members).items():
                if not self._mates_asked(source):
                    questions[host].append(source)
        silent = sorted(self._disks.keys() - self._store_of.keys())
        for at, source in enumerate(silent):
            for members in stores[:MAX_STORES]:
                questions[members[at % len(members)]].append(source)
        return questions

    def _mates_asked(self, source: str) -> list[str]:
        return [host for host in self._seen[source]
                if self._store_of[host] == self._store_of.get(source)]

    def _ask(self, questions: abc.Mapping[str, abc.Sequence[str]]) -> None:
        def ask(host: str) -> ty.Any:
            return time.monotonic() < self._deadline and rpc.ask_host(
                self._context, host, 'survey_disks', question={
                    source: self._disks[source] for source in questions[host]})

        answers = {host: answer for host, answer
                   in rpc.ask_hosts(questions, ask).items()
                   if isinstance(answer, dict)}
        self._store_of.update(
            {host: answer['store'] for host, answer in answers.items()})
        for host, answer in answers.items():
            for source in questions[host]:
                self._seen[source][host] = answer['seen']
                if self._store_of.get(source) == answer['store'] and (
                        self._disks[source].keys() - answer['seen'].keys()):
                    self._unsound.add(host)

    def reach(self, server: census.Server) -> Hosts | None:
        """Return the hosts that see its disks; None if that is not known."""
        if not server.own_disks:
            return self.answered
        said = {host: seen.get(server.uuid)
                for host, seen in self._seen[server.host].items()}
        for host, answer in said.items():
            if answer:
                return self._stores[self._store_of[host]]
        if None in said.values():
            return None
        if not said:
            # If there is no other host, that is what keeps it from moving.
            alone = len(self.answered | self.silent | {server.host}) == 1
            return frozenset({server.host}) if alone else None
        # A mate's no settles it. Else a silent host may be its mate.
        known = self._mates_asked(server.host) or not (
            self.silent - {server.host})
        return frozenset() if known else None

# SPDX-License-Identifier: Apache-2.0
"""Ask the services what a project has now, and who else uses it."""

import collections
from collections import abc
import contextlib
import dataclasses

from nova_lifecycle.adapters import sdk
from nova_lifecycle import exceptions
from nova_lifecycle.orphans.projects import cases
from nova_lifecycle.orphans.projects.kinds import base as kinds
from nova_lifecycle.orphans.projects import records
from nova_lifecycle.orphans.projects import rules

Fate = records.Fate


@contextlib.contextmanager
def noting(
    unread: dict[str, str], kind: str, is_expected: bool,
) -> abc.Iterator[None]:
    """Note why a kind could not be read.

    :param is_expected: something of this kind is on record, so the cloud must
        have its service.
    """
    try:
        yield
    except exceptions.Unavailable as error:
        if is_expected or not isinstance(error, sdk.Absent):
            unread.setdefault(kind, str(error))


class Survey:

    def __init__(self, case: cases.Case) -> None:
        self._case = case
        self.own: dict[records.Key, records.Resource] = {}
        #: Those of other projects that have to do with its own.
        self.others: list[records.Resource] = []
        #: By each kind that could not be read, why.
        self.unread: dict[str, str] = {}
        self._read_own()
        self._read_users()

    def _read_own(self) -> None:
        known = collections.defaultdict(list)
        for entry in self._case.entries.values():
            if entry.fate != Fate.DELETED:
                known[entry.kind].append(entry.id)
        for name, kind in self._case.kinds.items():
            with noting(self.unread, name, bool(known[name])):
                for resource in kind.of_project(self._case.id, known[name]):
                    self.own[resource.key] = resource
                    self._case.keep_alive()

    def _read_users(self) -> None:
        wanted = collections.defaultdict(list)
        for resource in self.own.values():
            wanted[resource.kind].append(resource.id)
        wanted[kinds.TAKEN] = sorted(
            {each for resource in self.own.values() for each in resource.takes}
            .difference(resource.id for resource in self.own.values()))
        for name, kind in self._case.kinds.items():
            with noting(self.unread, name, False):
                for user in kind.users_of(wanted):
                    if ours := self.own.get(user.key):
                        self.own[user.key] = dataclasses.replace(
                            ours, needs=ours.needs | user.needs)
                    else:
                        self.others.append(user)

    def require_all(self) -> None:
        if self.unread:
            raise exceptions.Unavailable(
                f'Not all that project {self._case.id} owns can be read '
                f'({", ".join(self.unread)}), so nothing is done until it '
                f'can. {" ".join(dict.fromkeys(self.unread.values()))}')

    def reasons_to_stay(
        self, settled: abc.Mapping[records.Key, str],
    ) -> dict[records.Key, str]:
        return rules.reasons_to_stay(
            list(self.own.values()), self.others, settled,
            gone={entry.id for entry in self._case.with_fate(Fate.DELETED)})

    def unscanned(self) -> dict[records.Key, str]:
        """Return what is not on the project's list, with that reason."""
        return {key: rules.NOT_SCANNED for key in self.own
                if key not in self._case.entries and
                self._case.kinds[key[0]].scanned}

    def plan(self) -> list[records.Entry]:
        """Say what an approval would delete, and what it would keep."""
        reasons = self.reasons_to_stay(self.unscanned())
        # What could not be read may need any of the rest.
        otherwise = Fate.UNKNOWN if self.unread else Fate.DELETE
        return [
            *(entry for entry in self._case.with_fate(Fate.DELETED)
              if entry.key not in self.own),
            *(records.Entry(
                *key, resource.name, Fate.KEEP if key in reasons else
                otherwise, reasons.get(key))
              for key, resource in self.own.items()),
            *(records.Entry(*key, entry.name, Fate.UNKNOWN,
                            self.unread[entry.kind])
              for key, entry in self._case.entries.items()
              if entry.kind in self.unread and key not in self.own and
              entry.fate != Fate.DELETED)]

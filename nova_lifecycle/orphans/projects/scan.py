# SPDX-License-Identifier: Apache-2.0
"""A scan's part for projects: list everything once, and keep the orphans'."""

import collections
from collections import abc
import contextlib
import dataclasses
import datetime
import functools
import typing as ty

from nova_lifecycle.adapters import keystone
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import projects
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle.orphans import owners
from nova_lifecycle.orphans.projects import cases
from nova_lifecycle.orphans.projects.kinds import base as kinds
from nova_lifecycle.orphans.projects import records
from nova_lifecycle.orphans.projects import release
from nova_lifecycle.orphans.projects import rules
from nova_lifecycle.orphans.projects import store
from nova_lifecycle.orphans.projects import survey

T = ty.TypeVar('T')
Fate = records.Fate
Status = records.Status

#: How long a project of which nothing is left stays in the list.
HISTORY = datetime.timedelta(days=30)


@dataclasses.dataclass
class Report:
    resources: int = 0
    #: Projects that own something, and those of them that are deleted.
    owners: int = 0
    orphans: int = 0
    unread: dict[str, str] = dataclasses.field(default_factory=dict)


class Inventory:

    def __init__(
        self, context: types.Context, report: Report,
        beat: abc.Callable[[], None],
    ) -> None:
        self._context, self._report, self._beat = context, report, beat
        self._seen: dict[str, list[records.Entry]] = (
            collections.defaultdict(list))
        self._cells: abc.Sequence[types.Cell] = ()
        #: The kinds that were asked for, and those read to their end.
        self._asked: set[str] = set()
        self._read: set[str] = set()
        self._deleted: set[str] = set()
        #: The projects on record, and with them all that own something.
        self.known: set[str] = set()
        self.owners: set[str] = set()

    def read(
        self, cell_list: abc.Sequence[types.Cell], away: abc.Sequence[str],
    ) -> None:
        self._cells, self.known = cell_list, store.all_ids(self._context)
        for name, kind in kinds.load(self._context, self._beat).items():
            if not kind.scanned:
                continue
            self._asked.add(name)
            with survey.noting(self._report.unread, name, False):
                for resource in kind.of_all():
                    self._report.resources += 1
                    self._seen[resource.project_id].append(
                        records.Entry(name, resource.id, resource.name))
                self._read.add(name)
        self._note_cells(away)
        self.owners = set(self._seen)
        for counts in self._ask_cells(projects.server_counts):
            self._report.resources += sum(counts.values())
            self.owners.update(counts)
        self.owners = set(filter(rules.is_project_id, self.owners))
        self._report.owners = len(self.owners)
        self.owners |= self.known

    def _note_cells(self, away: abc.Sequence[str]) -> None:
        if away:
            self._read.discard(records.SERVER)
            self._report.unread[records.SERVER] = (
                f'These cells did not answer: {", ".join(away)}.')

    def _ask_cells(
        self, query: abc.Callable[[types.Context], T],
    ) -> abc.Iterable[T]:
        by_cell, away = cells.gather(self._context, query, self._cells)
        self._note_cells(away)
        self._beat()
        return by_cell.values()

    def check(self, directory: owners.Directory) -> None:
        directory.preload(keystone.Kind.PROJECT, self.owners, self._beat)
        for project_id in self.owners:
            if directory.is_deleted(keystone.Kind.PROJECT, project_id):
                self._deleted.add(project_id)
            self._beat()
        for some in kinds.batches(sorted(self._deleted), 500):
            for found in self._ask_cells(functools.partial(
                    projects.server_names, project_ids=some)):
                for server in found:
                    self._seen[server.project_id].append(records.Entry(
                        records.SERVER, server.id, server.name))
        self._report.orphans = len(self._deleted & self._seen.keys())

    def record(self) -> None:
        for project_id in sorted(self._deleted | self.known):
            self._beat()
            is_new = project_id not in self.known and store.add(
                self._context,
                records.Project(project_id, clock.now(), clock.now()))
            # A project that someone is at work on waits for the next scan.
            with (contextlib.suppress(cases.Busy, cases.Unknown),
                  cases.held(self._context, project_id, wait=True) as case):
                if project_id not in self._deleted:
                    release.project_is_back(case)
                elif not case.project.pending:
                    self._update(case, is_new)

    def _update(self, case: cases.Case, is_new: bool) -> None:
        seen = {entry.key: entry for entry in self._seen.get(case.id, ())}
        new = [seen[key] for key in seen.keys() - case.entries.keys()]
        gone = [entry for key, entry in case.entries.items()
                if entry.kind in self._read and key not in seen]
        status = case.project.status
        values: dict[str, ty.Any] = {
            'scanned_at': clock.now(), 'unread': self._report.unread}
        if status in records.UNDER_WAY:
            case.save([
                dataclasses.replace(
                    entry, fate=Fate.KEEP, reason=rules.NOT_APPROVED)
                for entry in new], **values)
        elif status == Status.FOUND:
            case.save(new, {
                *(entry.key for entry in gone),
                *(key for key in case.entries
                  if key[0] not in self._asked and key not in seen),
            }, **values)
            if not case.entries:
                case.end('It owns nothing.')
            elif is_new:
                case.announce('found', resources=len(case.entries))
        elif new:
            case.replace_entries(
                seen.values(), status=Status.FOUND, purged_at=None, note=None,
                **release.NO_APPROVAL, **values)
            case.announce('found', resources=len(case.entries))
        else:
            case.save([
                dataclasses.replace(entry, fate=Fate.DELETED, reason=None)
                for entry in gone if entry.fate == Fate.KEEP], **values)
            if not (seen or self._report.unread) and HISTORY < clock.now() - (
                    case.project.purged_at or clock.now()):
                case.end('Its purge is long past.')

# SPDX-License-Identifier: Apache-2.0
"""One deleted project, held by a lease while someone works on it."""

from collections import abc
import contextlib
import dataclasses
import functools
import time
import typing as ty

from oslo_log import log as logging

from nova_lifecycle.adapters import keystone
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.orphans import cases as server_cases
from nova_lifecycle.orphans import owners
from nova_lifecycle.orphans.projects.kinds import base as kinds
from nova_lifecycle.orphans.projects import notifications
from nova_lifecycle.orphans.projects import records
from nova_lifecycle.orphans.projects import rules
from nova_lifecycle.orphans.projects import store
from nova_lifecycle.runtime import leases
from nova_lifecycle.runtime import workers as runtime

LOG = logging.getLogger(__name__)

#: Longer than a cell or a service is waited for.
LEASE_SECONDS = 180


class Busy(exceptions.Overtaken):

    def __init__(self, project_id: str) -> None:
        super().__init__(
            f'Another step is being taken for project {project_id}. Try again '
            f'in a moment.')


class Unknown(exceptions.NotFound):

    def __init__(self, project_id: str) -> None:
        super().__init__(
            f'Project {project_id} is not known as a deleted project that '
            f'owns something. If it was deleted since the last scan, run '
            f'"openstack server orphan scan".')


def find(context: types.Context, project_id: str) -> records.Project:
    project = store.get(context, project_id)
    if project is None:
        raise Unknown(project_id)
    return project


class Case:
    """Without a lease it is a dry run, and changes only itself."""

    def __init__(
        self, context: types.Context, project: records.Project,
        lease: leases.Lease | None = None,
    ) -> None:
        self.context, self.project, self.lease = context, project, lease
        self.id = project.id
        self.entries = store.entries(context, project.id)
        self._saved_at = time.monotonic()

    @property
    def dry_run(self) -> bool:
        return self.lease is None

    @functools.cached_property
    def kinds(self) -> dict[str, kinds.Kind]:
        return kinds.load(self.context, self.keep_alive)

    @functools.cached_property
    def directory(self) -> owners.Directory:
        return owners.Directory(self.context)

    def is_deleted(self) -> bool:
        """Ask Keystone again."""
        self.directory.forget(keystone.Kind.PROJECT, self.id)
        return self.directory.is_deleted(keystone.Kind.PROJECT, self.id)

    def with_fate(self, fate: str) -> list[records.Entry]:
        return [each for each in self.entries.values() if each.fate == fate]

    def save(
        self, put: abc.Collection[records.Entry] = (),
        drop: abc.Collection[records.Key] = (), **values: ty.Any,
    ) -> None:
        """Write, and renew the lease. Call it before touching a resource."""
        try:
            if self.lease:
                store.write(self.context, self.lease, values, put, drop)
        except leases.Lost as error:
            raise Busy(self.id) from error
        self._saved_at = time.monotonic()
        self.project = dataclasses.replace(self.project, **values)
        for key in drop:
            del self.entries[key]
        self.entries.update((entry.key, entry) for entry in put)

    def change(self, key: records.Key, **values: ty.Any) -> None:
        self.save([dataclasses.replace(self.entries[key], **values)])

    def replace_entries(
        self, entries: abc.Iterable[records.Entry], **values: ty.Any,
    ) -> None:
        new = {entry.key: entry for entry in entries}
        self.save(
            [each for each in new.values()
             if self.entries.get(each.key) != each],
            self.entries.keys() - new.keys(), **values)

    def keep_alive(self) -> None:
        if not runtime.may_go_on():
            raise Busy(self.id)
        if time.monotonic() - self._saved_at > 1:
            self.save()

    def announce(self, event: str, **detail: object) -> None:
        if not self.dry_run:
            LOG.info('Deleted project %s: %s %s', self.id, event, detail)
            notifications.send(self.context, event, self.project, **detail)

    def end(self, why: str) -> None:
        """Forget the project."""
        self.save()
        self.announce('cleared', reason=why)
        if self.lease:
            store.delete(self.context, self.lease)


def _claim(
    context: types.Context, project_id: str, wait: bool,
) -> tuple[records.Project, leases.Lease]:
    for _try in server_cases.tries(wait):
        # If its holder dies, a worker finds the row due.
        lease = leases.claim(context, store.LEASES, project_id, LEASE_SECONDS,
                             due_at=clock.now())
        project = find(context, project_id)
        if lease:
            return project, lease
    raise Busy(project_id)


@contextlib.contextmanager
def held(
    context: types.Context, project_id: str, *, wait: bool,
    dry_run: bool = False,
) -> abc.Iterator[Case]:
    """Hold a project. The caller has checked policy."""
    context = context.elevated()
    if dry_run:
        yield Case(context, find(context, project_id))
        return
    project, lease = _claim(context, project_id, wait)
    case = Case(context, project, lease)
    try:
        yield case
    finally:
        lease.release(context, lease=None,
                      due_at=rules.next_due(case.project, clock.now()))

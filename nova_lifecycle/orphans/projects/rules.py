# SPDX-License-Identifier: Apache-2.0
"""What of a deleted project goes, what stays, and when: as pure functions."""

import collections
from collections import abc
import datetime
import hashlib
import re

from nova_lifecycle.orphans.projects import records

Fate = records.Fate
Key = records.Key
Resource = records.Resource

#: A project that waits is looked at on every pass, and after this many passes
#: only once in :data:`SLOW_RETRY`.
QUICK_TRIES = 30
SLOW_RETRY = datetime.timedelta(seconds=30)
#: A resource is not given up before its service has been asked this often.
MIN_ATTEMPTS = 3

NOT_SCANNED = 'The last scan did not see it. Scan again to include it.'
NOT_APPROVED = 'It appeared after the approval.'


def is_project_id(owner: str | None) -> bool:
    """Neutron's own resources have no owner, and Glance takes any text."""
    return bool(re.fullmatch('[A-Za-z0-9_-]{1,64}', owner or ''))


def reasons_to_stay(
    own: abc.Collection[Resource],
    others: abc.Collection[Resource],
    settled: abc.Mapping[Key, str],
    gone: abc.Set[str] = frozenset(),
) -> dict[Key, str]:
    """Say why each of a project's resources that must stay does.

    :param others: those of other projects that have to do with its own.
    :param settled: what is known to stay already.
    :param gone: ids of the project's that have been deleted.
    """
    by_id = collections.defaultdict(list)
    dependants = collections.defaultdict(list)
    for resource in own:
        by_id[resource.id].append(resource)
    for resource in own:
        for other_id in resource.serves:
            dependants[other_id].append((resource, 'It serves'))
        for other_id in resource.takes:
            dependants[other_id].append((resource, 'Its delete would destroy'))

    reasons: dict[Key, str] = {}
    queue: collections.deque[Resource] = collections.deque()

    def keep(resource: Resource, reason: str | None) -> None:
        if reason and resource.key not in reasons:
            reasons[resource.key] = reason
            queue.append(resource)

    def keep_for(cause: Resource, which: str) -> None:
        for needed_id in sorted(cause.needs):
            for needed in by_id.get(needed_id, ()):
                keep(needed, f'It is needed by {cause}, which {which}.')
        for dependant, link in dependants.get(cause.id, ()):
            keep(dependant, f'{link} {cause}, which {which}.')

    def spread() -> None:
        while queue:
            keep_for(queue.popleft(), 'stays')

    for resource in own:
        keep(resource, settled.get(resource.key) or resource.stays)
    for other in others:
        keep_for(other, f'belongs to project {other.project_id}'
                 if other.project_id else 'belongs to the cloud')
    spread()
    for resource in own:
        for stranger in sorted(resource.serves):
            if stranger not in by_id and stranger not in gone:
                keep(resource,
                     f"It serves {stranger}, which is not this project's.")
    spread()
    return reasons


def free_to_go(
    doomed: abc.Collection[Resource], order: abc.Mapping[str, int],
) -> list[Resource]:
    """Return, in order, those that no resource of an earlier kind needs."""
    earliest: dict[str, int] = {}
    for resource in sorted(doomed, key=lambda each: order[each.kind]):
        for needed_id in (*resource.needs, resource.project_id):
            earliest.setdefault(needed_id, order[resource.kind])
    return sorted(
        (each for each in doomed
         if earliest.get(each.id, order[each.kind]) >= order[each.kind]),
        key=lambda each: order[each.kind])


def has_changed(planned: Resource, now: Resource) -> bool:
    """Whether a second look shows something that the plan did not weigh."""
    return bool(now.project_id != planned.project_id or now.stays or
                now.busy or now.serves - planned.serves)


def is_hopeless(
    entry: records.Entry, patience: int, now: datetime.datetime,
) -> bool:
    return entry.attempts >= MIN_ATTEMPTS and entry.tried_at is not None and (
        (now - entry.tried_at).total_seconds() >= patience)


def digest(entries: abc.Iterable[records.Entry]) -> str:
    """Name a plan by what it deletes."""
    return hashlib.sha256(repr(sorted(
        entry.key for entry in entries
        if entry.fate in (Fate.DELETE, Fate.DELETED)
    )).encode()).hexdigest()[:16]


def next_due(
    project: records.Project, now: datetime.datetime,
) -> datetime.datetime | None:
    """Return when a worker next has something to do for a project."""
    retry = now + SLOW_RETRY if project.attempts > QUICK_TRIES else now
    if project.pending:
        return retry
    if project.status not in records.UNDER_WAY or not project.purge_at:
        return None
    # With no note, it waits only for the end of the grace period.
    return retry if project.note else max(project.purge_at, now)

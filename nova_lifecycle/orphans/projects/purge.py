# SPDX-License-Identifier: Apache-2.0
"""Delete what an approval covers, a layer of dependants on each pass."""

import collections
import dataclasses
import time

from nova_lifecycle.adapters import sdk
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.orphans.projects import cases
from nova_lifecycle.orphans.projects.kinds import base as kinds
from nova_lifecycle.orphans.projects import records
from nova_lifecycle.orphans.projects import release
from nova_lifecycle.orphans.projects import retire
from nova_lifecycle.orphans.projects import rules
from nova_lifecycle.orphans.projects import survey as surveys
from nova_lifecycle.transfer import service as transfer

Fate = records.Fate

#: Seconds of deletes on one survey. A release waits for them.
SECONDS = 5


def advance(case: cases.Case) -> None:
    """Take the next step of a project that Keystone has just been asked of."""
    grace_ends = case.project.purge_at or clock.now()
    remaining, problem = retire.servers(case, grace_ends)
    if clock.now() < grace_ends:
        case.save(
            note=problem, attempts=case.project.attempts if problem else 0)
    elif remaining:
        case.save(note=f'Waiting for {remaining} of its servers to pass '
                       f'through the trash. {problem or ""}'.strip())
    elif transfer.leaves(case.context, case.id):
        case.save(note='Waiting for the transfer of a server to end.')
    else:
        _Pass(case).run()


class _Pass:

    def __init__(self, case: cases.Case) -> None:
        self._case = case
        self._survey = surveys.Survey(case)
        #: Whether something has gone, or is going, which may free the rest.
        self._is_moving = False

    def run(self) -> None:
        case = self._case
        case.save(unread=self._survey.unread)
        self._survey.require_all()
        if case.project.status != records.Status.PURGING:
            case.save(status=records.Status.PURGING, attempts=0)
            case.announce('purging')
        self._follow_gone()
        self._keep_what_is_needed()
        doomed = [self._survey.own[entry.key]
                  for entry in case.with_fate(Fate.DELETE)
                  if entry.key in self._survey.own]
        ready = rules.free_to_go(doomed, kinds.order())
        busy = next((each for each in ready if each.busy), None)
        deadline = time.monotonic() + SECONDS
        # Those not yet tried come first, so that refusals cannot starve them.
        for resource in sorted(
            (each for each in ready if not each.busy),
            key=lambda each: case.entries[each.key].attempts,
        ):
            if time.monotonic() > deadline:
                break
            if not case.is_deleted():
                release.project_is_back(case)
                return
            self._delete(resource, may_give_up=not busy)
        self._report(busy)

    def _follow_gone(self) -> None:
        """A list that lacks something does not prove that it is gone."""
        case = self._case
        for key, entry in list(case.entries.items()):
            if entry.fate == Fate.DELETED or key in self._survey.own:
                continue
            kind = case.kinds.get(entry.kind)
            if kind is None:
                self._keep(key, 'Its kind is skipped, or not installed.')
            elif (resource := kind.get(entry.id)) is None:
                case.change(key, fate=Fate.DELETED, reason=None)
                case.announce(
                    'deleted', kind=entry.kind, id=entry.id, name=entry.name)
                self._progress()
            elif resource.project_id != case.id:
                self._keep(
                    key, f'It belongs to project {resource.project_id} now.')
            else:
                raise exceptions.Unavailable(
                    f'Its service shows {resource}, but leaves it out of its '
                    f'list.')

    def _keep_what_is_needed(self) -> None:
        case = self._case
        settled = dict.fromkeys(self._survey.own, rules.NOT_APPROVED)
        for entry in case.with_fate(Fate.DELETE):
            settled.pop(entry.key, None)
        for key, reason in self._survey.reasons_to_stay(settled).items():
            self._keep(key, reason)

    def _keep(self, key: records.Key, reason: str) -> None:
        entry = self._case.entries.get(key) or records.Entry(
            *key, self._survey.own[key].name)
        if entry.fate != Fate.KEEP:
            self._case.save(
                [dataclasses.replace(entry, fate=Fate.KEEP, reason=reason)])

    def _progress(self) -> None:
        self._is_moving = True
        if self._case.project.attempts:
            self._case.save(attempts=0)

    def _delete(self, planned: records.Resource, may_give_up: bool) -> None:
        case, key = self._case, planned.key
        kind, entry = case.kinds[planned.kind], case.entries[key]
        if may_give_up and not self._is_moving and rules.is_hopeless(
            entry, conf.CONF.lifecycle.orphan_refusal_timeout, clock.now(),
        ):
            self._keep(key, entry.reason or (
                'Its service accepts its delete, and fails to finish it.'))
            return
        resource = kind.get(planned.id)
        if resource is None or rules.has_changed(planned, resource):
            return
        case.save()
        reason = None
        try:
            kind.delete(resource)
        except sdk.Refused as refusal:
            reason = str(refusal)
        # Only an answer counts: a service that is away is waited for.
        case.change(key, reason=reason, attempts=entry.attempts + 1,
                    tried_at=entry.tried_at or clock.now())
        if not entry.attempts:
            self._progress()

    def _report(self, busy: records.Resource | None) -> None:
        case = self._case
        if left := case.with_fate(Fate.DELETE):
            cause = next(
                (f' {entry.id}: {entry.reason}' for entry in left
                 if entry.reason), f' The {busy} is {busy.busy}.' if busy
                else '')
            case.save(note=f'{len(left)} resources are yet to go.{cause}')
            return
        # The record comes first: it may be repeated, but is never lost.
        case.save()
        case.project = dataclasses.replace(
            case.project, status=records.Status.PURGED)
        case.announce('purged', **{
            name: ', '.join(
                f'{kind}: {count}' for kind, count in sorted(
                    collections.Counter(
                        entry.kind for entry in case.with_fate(fate)).items()))
            for name, fate in (('deleted', Fate.DELETED), ('kept', Fate.KEEP))
        })
        case.save(status=records.Status.PURGED, purged_at=clock.now(),
                  note=None, attempts=0)

# SPDX-License-Identifier: Apache-2.0
"""What an administrator can do with a deleted project."""

import collections
import dataclasses
import typing as ty

from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.orphans.projects import cases
from nova_lifecycle.orphans.projects import records
from nova_lifecycle.orphans.projects import release as releasing
from nova_lifecycle.orphans.projects import rules
from nova_lifecycle.orphans.projects import survey as surveys

Fate = records.Fate
Status = records.Status

#: What an action adds to its reply.
Extras: ty.TypeAlias = dict[str, ty.Any]


def show(case: cases.Case) -> None:
    """Give a dry run's case the plan. An approval has fixed its own."""
    if case.project.status == Status.FOUND and not case.project.pending:
        survey = surveys.Survey(case)
        case.replace_entries(survey.plan(), unread=survey.unread)


def require_idle_orphan(case: cases.Case) -> None:
    if not case.is_deleted():
        if not case.dry_run:
            releasing.project_is_back(case)
        raise exceptions.OwnerExists(
            f'Project {case.id} exists again, which ends any approval. Manage '
            f'its resources with the usual commands.')
    if case.project.pending:
        raise exceptions.Conflict(
            f'The {case.project.pending} of project {case.id} has not ended. '
            f'See "openstack project orphan show", and try again when it has.')


def approve(
    case: cases.Case, plan: str | None = None, grace_period: int | None = None,
    trash_retention: int | None = None,
) -> Extras:
    require_idle_orphan(case)
    if case.project.status in records.UNDER_WAY:
        _require_plan(case, plan, list(case.entries.values()))
        return _shorten(case, grace_period, trash_retention)
    survey = surveys.Survey(case)
    survey.require_all()
    entries = survey.plan()
    _require_plan(case, plan, entries)
    fates = collections.Counter(entry.fate for entry in entries)
    kept = fates[Fate.KEEP]
    if case.project.status == Status.PURGED and not fates[Fate.DELETE]:
        raise exceptions.Conflict(
            f'Project {case.id} is purged, and what stayed must stay still. '
            f'"openstack project orphan show" says why.')
    case.replace_entries(
        entries, status=Status.APPROVED, approved_at=clock.now(),
        approved_by=case.context.user_id, trash_retention=trash_retention,
        purge_at=clock.after(
            conf.CONF.lifecycle.orphan_grace_period if grace_period is None
            else grace_period),
        purged_at=None, unread={}, attempts=0,
        note='Waiting for a conductor.')
    case.announce(
        'approved', plan=rules.digest(entries), kept=kept,
        to_delete=fates[Fate.DELETE], trash_retention=trash_retention)
    return {'warnings': [
        f'{kept} of its resources will stay, each for the reason that the '
        f'plan gives.'] if kept else []}


def _require_plan(
    case: cases.Case, seen: str | None, entries: list[records.Entry],
) -> None:
    if seen not in (None, rules.digest(entries)):
        raise exceptions.Overtaken(
            f'The plan for project {case.id} is no longer the one that was '
            f'named. Look at it again with "openstack project orphan show".')


def _shorten(
    case: cases.Case, grace_period: int | None, trash_retention: int | None,
) -> Extras:
    project = case.project
    values: dict[str, ty.Any] = {}
    if grace_period is not None:
        values['purge_at'] = clock.after(grace_period)
    if trash_retention is not None:
        values['trash_retention'] = trash_retention
    sooner = {
        name: value for name, value in values.items()
        if getattr(project, name) is None or value < getattr(project, name)}
    if not sooner:
        raise exceptions.Conflict(
            f'Project {case.id} is already approved, with a grace period '
            f'until {clock.optional_text(project.purge_at)}. Give a shorter '
            f'grace period or trash retention, or release it first.')
    case.save(**sooner, attempts=0, note='Waiting for a conductor.')
    case.announce('hastened', trash_retention=case.project.trash_retention)
    return {}


def release(case: cases.Case) -> Extras:
    """It asks Keystone nothing: this is safe whatever the answer would be."""
    if case.project.status not in records.UNDER_WAY:
        raise exceptions.Conflict(
            f'Project {case.id} is {case.project.status}, so there is no '
            f'approval to withdraw.')
    had_begun = case.project.status == Status.PURGING
    releasing.begin(case)
    if case.dry_run:
        case.project = dataclasses.replace(case.project, pending=None)
    else:
        releasing.go_on(case)
    return {'warnings': [
        'Its purge had begun, and is now stopped. What it deleted is gone: '
        '"openstack lifecycle event list" names each.'] if had_begun else []}

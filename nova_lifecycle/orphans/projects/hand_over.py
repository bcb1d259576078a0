# SPDX-License-Identifier: Apache-2.0
"""Give a deleted project's servers, volumes and images to another project.

The servers go first, by the transfer feature, which can still be undone.
"""

import collections
from collections import abc
import dataclasses
import typing as ty

from nova_lifecycle import exceptions
from nova_lifecycle.orphans.projects import actions
from nova_lifecycle.orphans.projects import cases
from nova_lifecycle.orphans.projects.kinds import image as images
from nova_lifecycle.orphans.projects import records
from nova_lifecycle.orphans.projects import release
from nova_lifecycle.orphans.projects import survey as surveys
from nova_lifecycle.transfer import service as transfer

Fate = records.Fate

#: By kind, what moves one that no server takes along.
_MOVERS: dict[str, abc.Callable[..., object]] = {
    'volume': transfer.move_volume, 'image': transfer.move_image}
_OUR_KINDS = {'floating_address': 'floating_ip'}


def _batches(case: cases.Case, server_ids: list[str]) -> list[list[str]]:
    """Make as few as can be, of the sets that must move together."""
    batches: list[list[str]] = []
    for group in transfer.together(case.context, server_ids):
        if not batches or len(batches[-1] + group) > transfer.MAX_SERVERS:
            batches.append([])
        batches[-1] += group
    return batches


def _recipient(job: abc.Mapping[str, ty.Any]) -> dict[str, ty.Any]:
    return {name: job[name]
            for name in ('user_id', 'project_id', 'network_id')}


class _Plan:
    """What would become of each resource."""

    def __init__(
        self, case: cases.Case, survey: surveys.Survey,
        job: abc.Mapping[str, ty.Any],
    ) -> None:
        self.warnings = dict.fromkeys(
            transfer.check_recipient(job['user_id'], job['project_id']))
        self.entries = {
            key: records.Entry(*key, resource.name, Fate.STAY,
                               case.kinds[resource.kind].immovable)
            for key, resource in survey.own.items()}
        own = collections.defaultdict(list)
        for resource in survey.own.values():
            own[resource.kind].append(resource)
        servers = [each.id for each in own[records.SERVER]]
        for batch in _batches(case, servers):
            self._take(transfer.plan(case.context, batch, **_recipient(job)))
        if free := self._free_volumes(own['volume']):
            self._take(transfer.plan_volumes(
                case.id, job['project_id'], job['user_id'], free, servers))
        for image in own['image']:
            # A new owner would end the sharing that others rely on.
            if image.stays in (None, images.PROTECTED):
                self._decide(image.key, Fate.MOVE, None)
            else:
                self._decide(image.key, Fate.STAY, image.stays)
        moving = {each.id for each in self.with_fate(Fate.MOVE)}
        for snapshot in own['snapshot']:
            if moving.intersection(snapshot.needs):
                self._decide(snapshot.key, Fate.MOVE, 'With its volume.')
        self.warnings |= dict.fromkeys(
            f'The {stack} stays, and deleting it would delete its parts that '
            f'have moved. Abandon it instead.' for stack in own['stack'])

    def with_fate(self, fate: Fate) -> list[records.Entry]:
        return [each for each in self.entries.values() if each.fate == fate]

    def _decide(
        self, key: records.Key, fate: Fate, reason: str | None,
    ) -> None:
        old = self.entries.get(key) or records.Entry(*key)
        if old.fate == Fate.BLOCKED:
            if fate != Fate.BLOCKED or (reason or '') in (old.reason or ''):
                return
            reason = f'{old.reason} {reason}'
        self.entries[key] = dataclasses.replace(old, fate=fate, reason=reason)

    def _take(self, plan: transfer.Plan) -> None:
        self.warnings |= dict.fromkeys(plan.warnings)
        for fate, items in (
                (Fate.MOVE, plan.changes), (Fate.BLOCKED, plan.blockers)):
            for item in items:
                self._decide((_OUR_KINDS.get(item.kind, item.kind), item.id),
                             fate, item.detail)

    def _free_volumes(self, volumes: list[records.Resource]) -> list[str]:
        """Settle those that none of its servers has, or return them."""
        free = []
        for volume in volumes:
            status = volume.fields['status']
            if self.entries[volume.key].fate != Fate.STAY:
                continue
            if volume.serves or status == 'reserved':
                self._decide(volume.key, Fate.STAY,
                             "Another project's server, or Glance, has it.")
            elif status == 'available':
                free.append(volume.id)
            else:
                self._decide(volume.key, Fate.BLOCKED, (
                    f'Its status is {status}. Wait until it is available, '
                    f'reset its state, or delete it.'))
        return free


def begin(
    case: cases.Case, project_id: str, user_id: str,
    network_id: str | None = None,
) -> actions.Extras:
    actions.require_idle_orphan(case)
    if case.project.status in records.UNDER_WAY:
        raise exceptions.Conflict(
            f'Project {case.id} is approved for a purge. Release it first.')
    job: dict[str, ty.Any] = {
        'project_id': project_id, 'user_id': user_id, 'network_id': network_id,
        'requested_by': case.context.user_id, 'current': None}
    survey = surveys.Survey(case)
    survey.require_all()
    plan = _Plan(case, survey, job)
    blocked = plan.with_fate(Fate.BLOCKED)
    extras = {'warnings': list(plan.warnings), 'transfer': {
        'possible': not blocked, 'resources': list(plan.entries.values())}}
    if case.dry_run:
        return extras
    if blocked:
        raise exceptions.CannotTransfer(
            f'Project {case.id} cannot be transferred, so nothing was '
            f'changed. {blocked[0].kind} {blocked[0].id}: {blocked[0].reason} '
            f'A dry run lists all {len(blocked)} that cannot move.')
    moving = {each.key for each in plan.with_fate(Fate.MOVE)}
    case.replace_entries(
        (records.Entry(*key, each.name, Fate.MOVE if key in moving else None)
         for key, each in survey.own.items()),
        status=records.Status.FOUND, pending=records.Pending.TRANSFER,
        transfer=job, note='Waiting for a conductor.', attempts=0,
        purged_at=None, **release.NO_APPROVAL)
    case.announce('transferring', to_project_id=project_id, to_user_id=user_id)
    return extras


def go_on(case: cases.Case) -> None:
    """Take the next step, for a project that Keystone was just asked of."""
    job = dict(case.project.transfer or {})
    current = job['current'] and transfer.status(case.context, job['current'])
    if transfer.leaves(case.context, case.id):
        case.save(note=f'Its servers are moving. '
                       f'{current and current.message or ""}'.strip())
        return
    survey = surveys.Survey(case)
    survey.require_all()
    if current and current.status == transfer.UNDONE:
        _end(case, survey, f'The move of its servers was undone. '
                           f'{current.message or ""}'.strip())
        return
    due = [survey.own[entry.key] for entry in case.with_fate(Fate.MOVE)
           if entry.key in survey.own]
    try:
        if servers := [each.id for each in due if each.kind == records.SERVER]:
            batch = _batches(case, servers)[0]
            case.save()
            job['current'] = transfer.begin(
                case.context, batch, **_recipient(job)).id
            case.save(transfer=job, attempts=0, note='Its servers are moving.')
            return
    except (exceptions.Overtaken, exceptions.Unavailable):
        raise
    except exceptions.LifecycleError as error:
        _end(case, survey, str(error))
        return
    refusals = [
        refusal for each in due if each.kind in _MOVERS and
        (refusal := _move(case, each, job['project_id']))]
    _end(case, surveys.Survey(case),
         f'{len(refusals)} could not move. {refusals[0]}' if refusals
         else None)


def _move(
    case: cases.Case, resource: records.Resource, project_id: str,
) -> str | None:
    """Return why it was refused, if it was."""
    case.save()
    try:
        _MOVERS[resource.kind](case.context, resource.id, project_id)
    except exceptions.Overtaken:
        raise
    except exceptions.Conflict as refusal:
        return f'The {resource}: {refusal}'
    return None


def _end(
    case: cases.Case, survey: surveys.Survey, failure: str | None,
) -> None:
    survey.require_all()
    job = case.project.transfer or {}
    moved = len(case.entries.keys() - survey.own.keys())
    case.save()
    case.announce(
        'transfer_failed' if failure else 'transferred', moved=moved,
        to_project_id=job['project_id'], to_user_id=job['user_id'],
        **({'message': failure} if failure else {}))
    case.replace_entries(
        (records.Entry(*key, resource.name)
         for key, resource in survey.own.items() if key in case.entries),
        pending=None, attempts=0, note=failure and (
            f'The transfer failed, with {moved} resources moved. {failure} '
            f'Mend that, and transfer it again.'))
    if not survey.own:
        case.end('It owns nothing.')

# SPDX-License-Identifier: Apache-2.0
"""What an administrator can do with an orphan.

Each action asks Keystone about the owner again before it changes anything.
"""

from collections import abc
import contextlib
import dataclasses
import datetime

from oslo_log import log as logging

from nova_lifecycle.adapters import keystone
from nova_lifecycle.adapters.nova import custody
from nova_lifecycle.adapters.nova import owners as ownership
from nova_lifecycle.adapters.nova import quota
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.orphans import cases
from nova_lifecycle.orphans import owners
from nova_lifecycle.orphans import quarantine
from nova_lifecycle.orphans import reconcile
from nova_lifecycle.orphans import records
from nova_lifecycle.orphans import rules
from nova_lifecycle import states
from nova_lifecycle.trash import service as trash

LOG = logging.getLogger(__name__)

Status = records.Status

_STILL_REACHABLE = (
    'Users with a role in its project can still reach this server, and may '
    'depend on it. "openstack server orphan reassign" hands it to one.')


@dataclasses.dataclass(frozen=True)
class Outcome:
    finding: records.Finding
    warnings: list[str]


@contextlib.contextmanager
def _held(
    context: types.Context, server_id: str, dry_run: bool,
) -> abc.Iterator[cases.Case]:
    cases.find(context, server_id)
    with cases.held(context, server_id, wait=True, dry_run=dry_run) as case:
        reconcile.follow_server(case)
        if case.finding.status == Status.TRASHED:
            raise exceptions.InTrash(
                f'Server {server_id} is in the trash. Take it out with '
                f'"openstack server trash restore" first.')
        yield case


def _require_orphan(case: cases.Case) -> None:
    reconcile.follow_reassign(case)
    if not reconcile.follow_owner(case, owners.Directory(case.context)):
        raise _owner_is_back(case)


def _owner_is_back(case: cases.Case) -> exceptions.Conflict:
    return exceptions.OwnerExists(
        f'The owner of server {case.finding.server_id} exists again, which '
        f'ends the finding and any quarantine. If another of its owners is '
        f'still missing, "openstack server orphan show" says so.')


def _reach_warnings(case: cases.Case) -> list[str]:
    return [_STILL_REACHABLE] if case.finding.reachable else []


def put_in_quarantine(
    context: types.Context, server_id: str, dry_run: bool,
) -> Outcome:
    with _held(context, server_id, dry_run) as case:
        _require_orphan(case)
        if case.finding.status == Status.APPROVED:
            raise exceptions.Conflict(
                f'Server {server_id} is already in quarantine, and approved '
                f'for the trash. Release it to withdraw the approval.')
        quarantine.impose(case)
        return Outcome(case.finding, _reach_warnings(case))


def release(context: types.Context, server_id: str, dry_run: bool) -> Outcome:
    with _held(context, server_id, dry_run) as case:
        try:
            still_missing = reconcile.follow_owner(
                case, owners.Directory(context))
        except keystone.KeystoneError as error:
            # Giving a server back is safe whatever the answer would be.
            LOG.warning('Releasing %s unchecked: %s', server_id, error)
            still_missing = True
        if still_missing and case.finding.status not in rules.CONFINED:
            raise exceptions.Conflict(
                f'Server {server_id} is not in quarantine, so there is '
                f'nothing to release.')
        let_go(case)
        return Outcome(case.finding, [])


def let_go(case: cases.Case) -> None:
    if case.finding.status != Status.CLEARED:
        quarantine.lift(
            case, status=Status.FOUND, released_at=clock.now(),
            released_by=case.context.user_id, **quarantine.NO_APPROVAL)
    case.record('orphanRelease')
    case.announce('released')
    quarantine.catch_up(case)


def retention_for(case: cases.Case) -> int:
    """Return how long the trash would keep the server; raise if not at all."""
    instance = case.instance
    if instance.disable_terminate:
        raise exceptions.Protected(instance.uuid)
    seconds = trash.retention_of(case.context, instance.project_id).seconds
    if not trash.is_on():
        problem = ('the trash is off. Set [DEFAULT] reclaim_instance_interval '
                   'above 0 first')
    elif not seconds:
        problem = (f'the trash retention of project {instance.project_id} is '
                   f"0. Raise or delete that project's retention rule first")
    elif not instance.launched_at:
        problem = ('it was never launched, and the trash does not take such '
                   'servers. If it is not wanted, use "openstack server '
                   'delete"')
    else:
        return seconds
    raise exceptions.NotRestorable(
        f'Server {instance.uuid} could not be restored if it were deleted: '
        f'{problem}.')


def approve(context: types.Context, server_id: str, dry_run: bool) -> Outcome:
    with _held(context, server_id, dry_run) as case:
        _require_orphan(case)
        if case.finding.status == Status.APPROVED:
            raise exceptions.Conflict(
                f'Server {server_id} is already approved, and goes to the '
                f'trash at {clock.optional_text(case.finding.trash_at)}.')
        approve_for(case, clock.after(conf.CONF.lifecycle.orphan_grace_period))
        return Outcome(case.finding, _reach_warnings(case))


def approve_for(case: cases.Case, trash_at: datetime.datetime) -> None:
    """Approve a server whose owner has just been checked."""
    server_id = case.finding.server_id
    retention_for(case)
    if case.finding.status != Status.QUARANTINED:
        raise exceptions.Conflict(
            f'Server {server_id} is not in quarantine. Quarantine it before '
            f'you approve it.')
    if breach := rules.breach(case.finding, case.instance):
        raise exceptions.Conflict(
            f'Server {server_id} was {breach} during its quarantine. '
            f'Quarantine it again before you approve it.')
    case.save(
        status=Status.APPROVED, approved_at=clock.now(), attempts=0, note=None,
        approved_by=case.context.user_id, trash_at=trash_at)
    case.record('orphanApprove')
    case.announce('approved')


def reassign(
    context: types.Context, server_id: str, dry_run: bool, user_id: str,
) -> Outcome:
    with _held(context, server_id, dry_run) as case:
        instance = case.instance
        directory = owners.Directory(context)
        user_id, warnings = _new_user(case, directory, user_id)
        if not case.finding.reassigning_to == instance.user_id == user_id:
            _hand_to(case, directory, user_id)
        reconcile.follow_reassign(case)
        key = f' "{instance.key_name}"' if instance.key_name else ''
        return Outcome(dataclasses.replace(case.finding, user_id=user_id), [
            f"The old owner's SSH key{key}, and any password that they knew, "
            f"still work in the guest. Replace them, and add the new owner's "
            f'key.', *warnings])


def _new_user(
    case: cases.Case, directory: owners.Directory, user_id: str,
) -> tuple[str, list[str]]:
    """Return the id as Keystone spells it, and warnings; or refuse."""
    project_id = case.instance.project_id
    if directory.is_deleted(keystone.Kind.PROJECT, project_id):
        raise exceptions.OwnerDeleted(
            f'Project {project_id} was deleted. Re-create it with '
            f'"keystone-manage project_setup --project-id {project_id} '
            f'--project-name NAME" first, or give the server to another '
            f'with "openstack server transfer".')
    user = directory.look_up(keystone.Kind.USER, user_id)
    if user is None:
        raise exceptions.BadRequest(f'User {user_id} does not exist.')
    if not directory.can_log_in(user_id):
        raise exceptions.BadRequest(
            f'User {user_id}, or its domain, is disabled. Enable it, or '
            f'choose another user.')
    has_role = directory.has_role(project_id, user)
    if has_role is False:
        raise exceptions.BadRequest(
            f'User {user_id} has no role in project {project_id}. Grant one, '
            f'or choose another user.')
    return user.id, [] if has_role else [
        f'User {user_id} is federated, and Keystone does not know their '
        f'groups between logins. Check that they are mapped to one with a '
        f'role in project {project_id}.']


def _hand_to(
    case: cases.Case, directory: owners.Directory, user_id: str,
) -> None:
    # Undoes any earlier attempt, so that quota is counted rightly.
    reconcile.follow_reassign(case)
    reconcile.follow_owner(case, directory)
    if case.finding.status == Status.CLEARED:
        raise _owner_is_back(case)
    instance = case.instance
    if problem := rules.why_not_reassign(
        instance, custody.needs_owner_to_boot(instance),
    ):
        raise exceptions.Conflict(
            f'Server {instance.uuid} cannot be reassigned: {problem}.')
    quota.check_user(case.context, instance, user_id)
    if case.finding.status == Status.APPROVED:
        reconcile.withdraw_approval(case, 'the server is being reassigned')
    case.save(reassigning_to=user_id, attempts=0)
    if case.dry_run:
        instance.user_id = user_id
        return
    ownership.write_records(case.context, instance.uuid, user_id)
    # Our own stop may have ended meanwhile, which is no reason to fail.
    case.load()
    if states.is_trashed_or_entering(case.instance) or rules.why_not_reassign(
        case.instance, needs_owner=False,
    ):
        raise exceptions.ServerChanged(instance.uuid)
    case.save()
    servers.swap(case.context, case.instance, user_id=user_id)

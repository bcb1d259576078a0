# SPDX-License-Identifier: Apache-2.0
"""Plan, begin and follow transfers. Callers check policy."""

from collections import abc

from oslo_log import log as logging
import oslo_messaging as messaging
from oslo_utils import uuidutils

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import groups
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.transfer import job
from nova_lifecycle.transfer import planner
from nova_lifecycle.transfer import recipient
from nova_lifecycle.transfer import records
from nova_lifecycle.transfer import rules
from nova_lifecycle.transfer import store
from nova_lifecycle.transfer import volumes

LOG = logging.getLogger(__name__)

Item = records.Item
Plan = records.Plan
Transfer = records.Transfer
DONE, UNDONE = records.DONE, records.UNDONE
MAX_SERVERS = records.MAX_SERVERS
TRANSFERRED = job.TRANSFERRED

status = store.get
under_way = store.of_server
move_volume = volumes.move
move_image = glance.give

_BLOCKERS_NAMED = 10


def check_recipient(user_id: str, project_id: str) -> list[str]:
    """Return warnings, or refuse."""
    return recipient.check(user_id, project_id)[2]


def leaves(context: types.Context, project_id: str) -> bool:
    """Whether a transfer of one of a project's servers is under way."""
    return bool(store.under_way(context, from_project_id=project_id))


def together(
    context: types.Context, server_ids: abc.Iterable[str],
) -> list[list[str]]:
    """Split servers into the sets that can only move as one."""
    ties = {}
    for server_id in server_ids:
        instance = planner.load(context, server_id)
        group = groups.group_of(context, instance)
        ties[server_id] = {
            *([group.uuid] if group else ()),
            *(each.volume_id for each in attachments.volumes(instance))}
    return rules.together(ties)


def plan(
    context: types.Context, server_ids: abc.Iterable[str], user_id: str,
    project_id: str | None = None, network_id: str | None = None,
) -> Plan:
    wanted = dict.fromkeys(each.lower() for each in server_ids)
    if not 0 < len(wanted) <= MAX_SERVERS:
        raise exceptions.BadRequest(
            f'A transfer takes 1 to {MAX_SERVERS} servers.')
    # With the credentials that the transfer itself will have.
    admin = contexts.admin()
    return planner.make(admin, [planner.load(admin, each) for each in wanted],
                        user_id, project_id, network_id)


def plan_volumes(
    from_project_id: str, project_id: str, user_id: str,
    volume_ids: abc.Iterable[str], server_ids: abc.Iterable[str],
) -> Plan:
    """Check available volumes, in one quota with those of the servers."""
    admin, new = contexts.admin(), Plan(from_project_id, project_id, user_id)
    planner.add_volumes(
        admin, new, [planner.load(admin, each) for each in server_ids],
        volume_ids)
    return new


def begin(
    context: types.Context, server_ids: abc.Iterable[str], user_id: str,
    project_id: str | None = None, network_id: str | None = None,
) -> Transfer:
    new = plan(context, server_ids, user_id, project_id, network_id)
    if new.blockers:
        raise _refusal(new.blockers)
    transfer = Transfer(
        uuidutils.generate_uuid(), records.PREPARING, list(new.servers),
        context.user_id, clock.now(), clock.now(), new)
    store.add(context, transfer)
    if not new.leaves_project and len(new.servers) == 1:
        # A few writes, and no host or other service to wait for.
        with runtime.sparing(transfer.id):
            job.advance(transfer.id)
        return store.get(context, transfer.id) or transfer
    _wake_conductor(context, transfer)
    return transfer


def _wake_conductor(context: types.Context, transfer: Transfer) -> None:
    try:
        rpc.conductor().cast(
            context, 'advance_transfer', transfer_id=transfer.id)
    except messaging.MessagingException as error:
        LOG.warning('A cast failed, so a worker will do it: %s', error)


def _refusal(blockers: list[Item]) -> exceptions.LifecycleError:
    kind = (exceptions.OverQuota
            if all(each.kind == records.QUOTA for each in blockers)
            else exceptions.CannotTransfer)
    more = len(blockers) - _BLOCKERS_NAMED
    return kind(' '.join([
        'Nothing was transferred.', *map(str, blockers[:_BLOCKERS_NAMED]),
        *[f'A dry run lists {more} more.'] * (more > 0)]))


def find(context: types.Context, transfer_id: str) -> Transfer:
    if uuidutils.is_uuid_like(transfer_id) and (
            transfer := store.get(context, transfer_id)):
        return transfer
    raise exceptions.NotFound(
        f'Transfer {transfer_id[:64]} could not be found.')


def cancel(context: types.Context, transfer_id: str) -> Transfer:
    with job.claimed(find(context, transfer_id).id) as claimed:
        if claimed and claimed.transfer.status == records.PREPARING:
            claimed.call_off(f'User {context.user_id} called it off.')
    transfer = find(context, transfer_id)
    if transfer.status == records.PREPARING:
        raise exceptions.Busy(
            f'A conductor is at work on transfer {transfer.id}. Try again in '
            f'a moment.')
    if transfer.status in (records.MOVING, DONE):
        raise exceptions.Conflict(
            f'Transfer {transfer.id} is {transfer.status}, so it is too late '
            f'to call it off. Once it is done, transfer the server back.')
    _wake_conductor(context, transfer)
    return transfer


def view_plan(new: Plan) -> records.Json:
    """Describe a transfer that has not begun."""
    return {
        **dict.fromkeys(
            ('id', 'requested_by', 'created_at', 'updated_at', 'message')),
        'status': 'blocked' if new.blockers else 'planned',
        'server_ids': list(new.servers),
        'from_project_id': new.from_project_id,
        'project_id': new.project_id,
        'user_id': new.user_id,
        'changes': [each._asdict() for each in new.changes],
        'blockers': [each._asdict() for each in new.blockers],
        'warnings': new.warnings}


def view(transfer: Transfer) -> records.Json:
    return {
        **view_plan(transfer.plan),
        'id': transfer.id,
        'status': transfer.status,
        'requested_by': transfer.requested_by,
        'created_at': clock.to_text(transfer.created_at),
        'updated_at': clock.to_text(transfer.updated_at),
        'message': transfer.message}

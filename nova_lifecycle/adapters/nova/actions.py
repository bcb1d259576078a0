# SPDX-License-Identifier: Apache-2.0
"""A server's action log.

Nova gives members the word "Error": an event's details are for admins, and a
fault shows only in the ERROR state. The action's message is open to them.
"""

from collections import abc
import dataclasses
import uuid as uuids

from nova.compute import instance_actions
from nova.compute import utils as compute_utils
from nova.db.main import api as db
from nova.db.main import models
from nova import objects
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions

# Entries that tell the owner something, and that nobody asked for.
HOST_FAILED = 'host_failed'
RECOVERY_WAITING = 'recovery_waiting'
RECOVERED = 'recovered'
NOT_RECOVERED = 'not_recovered'
HOST_RETURNED = 'host_returned'
NOTICES = (
    HOST_FAILED, RECOVERY_WAITING, RECOVERED, NOT_RECOVERED, HOST_RETURNED)

_ACTIONS = models.InstanceAction.__table__


@dataclasses.dataclass(frozen=True)
class Notice:
    action: str
    message: str


@rows.writer
def tell(
    context: types.Context, occasion: str, owners: abc.Mapping[str, str],
    notice: Notice,
) -> None:
    """Add a notice to the logs that do not have it yet for this occasion.

    :param owners: by server, its project.
    """
    request_id = 'req-' + str(uuids.uuid5(
        uuids.NAMESPACE_OID, f'{occasion} {notice.action} {notice.message}'))
    told = set(context.session.scalars(
        sa.select(_ACTIONS.c.instance_uuid)
        .where(_ACTIONS.c.request_id == request_id,
               _ACTIONS.c.instance_uuid.in_(list(owners)))))
    if untold := owners.keys() - told:
        context.session.execute(sa.insert(_ACTIONS), [
            {'instance_uuid': server_id, 'project_id': owners[server_id],
             'request_id': request_id, 'action': notice.action,
             'message': notice.message[:rows.MAX_VALUE_LENGTH],
             'start_time': clock.now(), 'updated_at': clock.now()}
            for server_id in sorted(untold)])


def describe(error: Exception) -> str:
    """Say as much of an error as Nova would show a member in a fault."""
    if isinstance(error, exceptions.LifecycleError):
        return str(error)
    return compute_utils.exception_to_dict(error)['message'].strip()


def request_of(context: types.Context, server_id: str, action: str) -> str:
    """Return the request behind an action that is under way.

    If the API died before it logged one, the context's stands in.
    """
    return next(
        (each.request_id for each in newest_first(context, server_id)[:1]
         if each.action == action), context.request_id)


@rpc.near_database('record_action_failure')
def record_failure(
    context: types.Context,
    server_id: str,
    request_id: str,
    event: str,
    message: str,
    host: str,
) -> None:
    """Add a failed event to the request's action, and set its message."""
    if not db.action_get_by_request_id(context, server_id, request_id):
        # The service died between changing the server and logging that.
        db.action_start(context, {
            **objects.InstanceAction.pack_action_start(
                context, server_id, event.removeprefix('lifecycle_')),
            'request_id': request_id})
    # Nova's MySQL columns hold three bytes a character.
    message = ''.join(
        char if char <= '\uffff' else '?'
        for char in message[:rows.MAX_VALUE_LENGTH])
    action = {'instance_uuid': server_id, 'request_id': request_id}
    db.action_event_start(context, {
        **action, 'event': event, 'host': host, 'result': 'Error',
        'details': message, 'start_time': clock.now(),
        'finish_time': clock.now()})
    db.action_finish(context, {**action, 'message': message})


def _latest_task(
    context: types.Context, uuid: str,
) -> objects.InstanceAction | None:
    return next((
        each for each in newest_first(context, uuid) if each.action not in (
            instance_actions.LOCK, instance_actions.UNLOCK)), None)


def is_latest(context: types.Context, uuid: str) -> bool:
    """Whether the context's request is the last that gave a server a task."""
    latest = _latest_task(context, uuid)
    return latest is not None and latest.request_id == context.request_id


def fail_latest(
    context: types.Context, uuid: str, step: str, message: str,
) -> None:
    """Say why the server's present task has been given up."""
    latest = _latest_task(context, uuid)
    record_failure(
        context, uuid, (latest or context).request_id, f'lifecycle_{step}',
        message, conf.CONF.host)


def since_request(
    context: types.Context, server_id: str,
) -> tuple[str | None, frozenset[str]]:
    """Return the name of the context's own action, and of all later ones."""
    actions = newest_first(context, server_id)
    for place, own in enumerate(actions):
        if own.request_id == context.request_id:
            return own.action, frozenset(
                each.action for each in actions[:place])
    return None, frozenset()


def newest_first(
    context: types.Context, uuid: str, limit: int | None = 100,
) -> list[objects.InstanceAction]:
    """Return what has been asked of a server, which leaves out notices."""
    return sorted(
        (each for each in objects.InstanceActionList.get_by_instance_uuid(
            context, uuid, limit=limit) if each.action not in NOTICES),
        key=lambda action: -action.id)


def is_untouched_since_delete(context: types.Context, uuid: str) -> bool:
    return [each.action for each in newest_first(context, uuid)[:1]] == [
        instance_actions.DELETE]


def task_was_begun(context: types.Context, uuid: str) -> bool:
    """Return whether a service has taken up the server's latest task."""
    latest = _latest_task(context, uuid)
    return bool(latest and objects.InstanceActionEventList.get_by_action(
        context, latest.id))


def is_running(context: types.Context, uuid: str, name: str) -> bool:
    """Return whether the latest such action has a step that has not ended."""
    return any(
        event.finish_time is None
        for action in [each for each in newest_first(context, uuid)
                       if each.action == name][:1]
        for event in objects.InstanceActionEventList.get_by_action(
            context, action.id))


def start(
    context: types.Context, instance: types.Instance, action: str,
) -> None:
    """Add an entry to the server's action log."""
    objects.InstanceAction.action_start(
        context, instance.uuid, action, want_result=False)

# SPDX-License-Identifier: Apache-2.0
"""Tell a server's owner why an action failed.

Nova gives members the word "Error": an event's details are for admins, and a
fault shows only in the ERROR state. The action's message is open to them.
"""

from nova.compute import utils as compute_utils
from nova.db.main import api as db
from nova import objects

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import exceptions


def describe(error: Exception) -> str:
    """Say as much of an error as Nova would show a member in a fault."""
    if isinstance(error, exceptions.LifecycleError):
        return str(error)
    return compute_utils.exception_to_dict(error)['message'].strip()


def request_of(context: types.Context, server_id: str, action: str) -> str:
    """Return the request behind an action that is under way.

    If the API died before it logged one, the context's stands in.
    """
    latest = objects.InstanceActionList.get_by_instance_uuid(
        context, server_id, limit=1)
    return next(
        (each.request_id for each in latest if each.action == action),
        context.request_id)


def record_failure(
    context: types.Context,
    server_id: str,
    request_id: str,
    event: str,
    message: str,
    host: str,
) -> None:
    """Add a failed event to the request's action, and set its message."""
    if not rpc.has_database():
        rpc.conductor().call(
            context, 'record_action_failure', server_id=server_id,
            request_id=request_id, event=event, message=message, host=host)
        return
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

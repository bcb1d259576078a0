# SPDX-License-Identifier: Apache-2.0
"""Write down how an offload or a start is going."""

import typing as ty

from nova.compute import task_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.stop import notifications
from nova_lifecycle.stop import state

LOG = logging.getLogger(__name__)

_ATTEMPTS = 3


def reload(
    context: types.Context, instance: types.Instance, mark: state.Mark,
) -> tuple[types.Instance, state.Mark] | None:
    """Read a server again; None if this request no longer speaks for it."""
    current = servers.load(context, instance.uuid)
    current_mark = current and state.read(current)
    if (current is None or not current_mark or
            current_mark.request != mark.request or
            current.task_state == task_states.DELETING):
        return None
    return current, current_mark


def write(
    context: types.Context,
    instance: types.Instance,
    keys: rows.Keys | None = None,
    **values: ty.Any,
) -> None:
    """Do ``servers.swap``, but let a lock or an unlock come in between."""
    def progress(server: types.Instance) -> tuple[str | None, ...]:
        return (server.vm_state, server.task_state,
                server.system_metadata.get(state.REQUEST))

    for _attempt in range(_ATTEMPTS):
        current = servers.load(context, instance.uuid, ['system_metadata'])
        if current is None or progress(current) != progress(instance):
            break
        try:
            servers.swap(context, current, keys, **values)
        except exceptions.ServerChanged:
            continue
        servers.mirror(instance, values, keys)
        return
    raise exceptions.ServerChanged(instance.uuid)


def succeeded(
    context: types.Context,
    instance: types.Instance,
    mark: state.Mark,
    event: str,
) -> None:
    notifications.send(context, event, instance, mark.cause)


def failed(
    context: types.Context,
    instance: types.Instance,
    mark: state.Mark,
    action: str,
    message: str,
) -> None:
    """Tell the owner and the operator why an ``offload`` or ``start`` failed.

    Call it before the task state is cleared, since clients read it then.
    """
    LOG.warning('%s', message, instance=instance)
    try:
        action_log.record_failure(
            context, instance.uuid, mark.request, f'lifecycle_{action}',
            message, conf.CONF.host)
    except Exception:
        LOG.exception('Could not write the action log', instance=instance)
    notifications.send(
        context, f'{action}_failed', instance, mark.cause, message)

# SPDX-License-Identifier: Apache-2.0
"""Give a server a destructive task only if it is not protected, in one step.

Protection is Nova's column ``disable_terminate``, which no API of Nova's sets.
A key of system_metadata would not do, as Nova saves those whole.
"""

from collections import abc
import contextlib
import typing as ty

from nova.compute import task_states
from nova import notifications
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import exceptions


@rows.writer
def _set_task(
    context: types.Context, uuid: str, task: str | None,
    **expected: str | None,
) -> bool:
    return bool(context.session.execute(
        sa.update(rows.INSTANCES).filter_by(uuid=uuid, deleted=0, **expected)
        .where(rows.UNPROTECTED)
        .values(task_state=task, updated_at=clock.now())).rowcount)


def _claim(
    context: types.Context, instance: types.Instance, old: str | None,
    new: str, **expected: str | None,
) -> bool:
    """Return False if the server is gone, or is left for Nova to refuse."""
    if _set_task(context, instance.uuid, new, **expected):
        # Nova's save will find no change of state to announce.
        notifications.send_update_with_states(
            context, instance, instance.vm_state, instance.vm_state, old, new,
            verify_states=True)
        return True
    if now := servers.load(context, instance.uuid, ()):
        if now.disable_terminate:
            raise exceptions.Protected(instance.uuid)
        if now.host != instance.host:
            raise exceptions.ServerChanged(instance.uuid)
    return False


@contextlib.contextmanager
def deleting(
    context: types.Context, instance: types.Instance,
) -> abc.Iterator[None]:
    """Enclose Nova's delete, which destroys a snapshot before it saves."""
    old = instance.task_state
    # Nova reads a server that no host has had again, and would drop a delete
    # that it found begun.
    claimed = (instance.host or instance.launched_at) and _claim(
        context, instance, old, task_states.DELETING)
    try:
        yield
    except Exception:
        if claimed and instance.task_state != task_states.DELETING:
            _set_task(
                context, instance.uuid, old, task_state=task_states.DELETING)
        raise


@contextlib.contextmanager
def beginning(
    context: types.Context, instance: types.Instance,
) -> abc.Iterator[None]:
    """Enclose a call of Nova's that checks a request, then saves a task."""
    def save(expected_task_state: ty.Any = None, **kwargs: ty.Any) -> None:
        del instance.save
        task = instance.task_state
        (old,) = expected_task_state
        if not _claim(context, instance, old, task, task_state=old,
                      host=instance.host):
            instance.save(expected_task_state=[old], **kwargs)
            return
        try:
            instance.save(expected_task_state=[task], **kwargs)
        except Exception:
            _set_task(context, instance.uuid, old, task_state=task)
            raise

    instance.save = save
    try:
        yield
    finally:
        vars(instance).pop('save', None)

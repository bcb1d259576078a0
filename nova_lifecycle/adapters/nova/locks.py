# SPDX-License-Identifier: Apache-2.0
"""A server's own lock, and the locks that a service takes while it works."""

import contextlib
import typing as ty

from nova import exception
from oslo_concurrency import lockutils

from nova_lifecycle.adapters import types

Busy = lockutils.AcquireLockFailedException


def check_lock(context: types.Context, instance: types.Instance) -> None:
    if instance.locked and not context.is_admin:
        raise exception.InstanceIsLocked(instance_uuid=instance.uuid)


def host_lock(
    uuid: str, blocking: bool = True,
) -> contextlib.AbstractContextManager[ty.Any]:
    """Take the lock that nova-compute holds while it works on a server."""
    return lockutils.lock(uuid, blocking=blocking)


def offload_lock(
    uuid: str, blocking: bool = True,
) -> contextlib.AbstractContextManager[ty.Any]:
    """Held for a whole offload or start, around Nova's own lock.

    :raises Busy: if it is taken, and ``blocking`` is false.
    """
    return lockutils.lock(f'lifecycle-offload-{uuid}', blocking=blocking)


def scheduling_lock(
    uuid: str, blocking: bool = True,
) -> contextlib.AbstractContextManager[ty.Any]:
    """Held by a conductor that schedules a start, against its own sweep."""
    return lockutils.lock(f'lifecycle-schedule-{uuid}', blocking=blocking)

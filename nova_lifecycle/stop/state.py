# SPDX-License-Identifier: Apache-2.0
"""What is stored with a server that a stop offloads.

The keys are written in the same save as the task state, and removed in the one
that puts the server back on a host. They count only for the launch that they
were written in, as a host without the plugin leaves them.
"""

from __future__ import annotations

from collections import abc
import dataclasses
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.stop import notifications

LOG = logging.getLogger(__name__)

CAUSE = 'lifecycle_offload_cause'
LAUNCHED_AT = 'lifecycle_offload_launched_at'
FROM_STATE = 'lifecycle_offload_from_state'
ZONE = 'lifecycle_offload_zone'
SNAPSHOT = 'lifecycle_offload_snapshot'
AUTO_DISK_CONFIG = 'lifecycle_offload_auto_disk_config'
REQUEST = 'lifecycle_offload_request'
COMMITTED = 'lifecycle_offload_committed'
STALLED = 'lifecycle_offload_stalled'
DESTINATION = 'lifecycle_offload_destination'
KEYS = (CAUSE, LAUNCHED_AT, FROM_STATE, ZONE, SNAPSHOT, AUTO_DISK_CONFIG,
        REQUEST, COMMITTED, STALLED, DESTINATION)

NO_KEYS: abc.Mapping[str, None] = dict.fromkeys(KEYS)

#: These outlast an offload. The last stop said ``retain``.
RETAIN = 'lifecycle_stop_retain'
#: A worker could not delete a snapshot; the owner's next start or delete may.
LEFTOVER = 'lifecycle_offload_leftover'
#: A host that died with a guest or disks of it, and has yet to remove them.
LEFT_ON = 'lifecycle_offload_left_on'

#: The snapshot that its host is deleting, and until when that is left to it.
DELETING = 'lifecycle_offload_deleting'
DELETE_SECONDS = 600

_ATTEMPTS = 3


@dataclasses.dataclass(frozen=True)
class Offload:
    """A server's offload, and the service that is working on it."""

    context: types.Context
    instance: types.Instance
    #: ``stop``, ``suspend``, ``idle`` or ``trash``.
    cause: str
    #: The vm_state in which the offload was asked for.
    from_state: str
    zone: str
    #: None for a server that boots from a volume.
    snapshot: str | None
    auto_disk_config: bool
    #: The latest request to offload or start it. Casts of others are stale.
    request: str
    #: The host may have begun to destroy the disk: the only way is forward.
    committed: bool = False
    #: Why the host could not be freed, the last time that it tried.
    stalled: str | None = None
    #: The host that has taken up a start, even if it has yet to claim it.
    destination: str | None = None
    manager: types.ComputeManager = None

    @property
    def keys(self) -> dict[str, str | None]:
        return {
            CAUSE: self.cause,
            LAUNCHED_AT: clock.optional_text(self.instance.launched_at),
            FROM_STATE: self.from_state,
            ZONE: self.zone,
            SNAPSHOT: self.snapshot,
            AUTO_DISK_CONFIG: 'True' if self.auto_disk_config else None,
            REQUEST: self.request,
            COMMITTED: 'True' if self.committed else None,
            STALLED: self.stalled,
            DESTINATION: self.destination,
        }

    @property
    def keys_once_back(self) -> dict[str, str | None]:
        until = clock.to_text(clock.after(DELETE_SECONDS))
        return {**NO_KEYS,
                DELETING: self.snapshot and f'{self.snapshot} {until}'}

    def reload(self) -> Offload | None:
        """Read it again; None if this request no longer speaks for it."""
        current = servers.load(self.context, self.instance.uuid)
        now = current and read(self.context, current, self.manager)
        if (not now or now.request != self.request or
                now.instance.task_state == task_states.DELETING):
            return None
        return now

    def write(self, keys: rows.Keys | None = None, **values: ty.Any) -> None:
        write(self.context, self.instance, keys, **values)

    def announce(self, event: str, error: str | None = None) -> None:
        notifications.send(
            self.context, event, self.instance, self.cause, error)

    def failed(self, action: str, message: str) -> None:
        """Say why an ``offload`` or a ``start`` failed.

        Call it before the task state is cleared, since clients read it then.
        """
        LOG.warning('%s', message, instance=self.instance)
        with runtime.sparing('the action log'):
            action_log.record_failure(
                self.context, self.instance.uuid, self.request,
                f'lifecycle_{action}', message, conf.CONF.host)
        self.announce(f'{action}_failed', message)


def read(
    context: types.Context, instance: types.Instance,
    manager: types.ComputeManager = None,
) -> Offload | None:
    stored = instance.system_metadata
    snapshot = stored.get(SNAPSHOT)
    if (CAUSE not in stored or stored.get(LAUNCHED_AT) !=
            clock.optional_text(instance.launched_at) or
            stored.get('shelved_image_id', snapshot) != snapshot):
        return None
    return Offload(
        context, instance, manager=manager,
        cause=stored[CAUSE],
        from_state=stored.get(FROM_STATE, ''),
        zone=stored.get(ZONE, ''),
        snapshot=snapshot,
        auto_disk_config=AUTO_DISK_CONFIG in stored,
        request=stored.get(REQUEST, ''),
        committed=COMMITTED in stored,
        stalled=stored.get(STALLED),
        destination=stored.get(DESTINATION))


def is_offloaded(instance: types.Instance) -> bool:
    """Whether a stop has offloaded it, as opposed to Nova's own shelve."""
    return (instance.vm_state == vm_states.SHELVED_OFFLOADED and
            read(instance.obj_context, instance) is not None)


def stage(
    instance: types.Instance, changes: abc.Mapping[str, str | None],
) -> None:
    """Change keys in the object, for Nova to save with the task state."""
    for key, value in changes.items():
        if value is None:
            instance.system_metadata.pop(key, None)
        else:
            instance.system_metadata[key] = value


def write(
    context: types.Context,
    instance: types.Instance,
    keys: rows.Keys | None = None,
    **values: ty.Any,
) -> None:
    """Do ``servers.swap``, but let a lock or an unlock come in between."""
    def progress(server: types.Instance) -> tuple[str | None, ...]:
        return (server.vm_state, server.task_state,
                server.system_metadata.get(REQUEST))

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


def pulse(
    context: types.Context, instance: types.Instance,
) -> abc.Callable[[], None]:
    """Return what to call often in a long task, so that it is not overdue."""
    seconds = conf.CONF.lifecycle.offload_cast_timeout // 4
    due = clock.after(seconds)

    def beat() -> None:
        nonlocal due
        if clock.now() > due:
            due = clock.after(seconds)
            with runtime.sparing(instance.uuid):
                write(context, instance)

    return beat


def is_overdue(instance: types.Instance) -> bool:
    """Whether a cast for its last change would have arrived by now."""
    return clock.normalize(instance.updated_at or instance.created_at) <= (
        clock.after(-conf.CONF.lifecycle.offload_cast_timeout))

# SPDX-License-Identifier: Apache-2.0
"""What other features may ask of stop."""

import datetime

from nova.compute import vm_states

from nova_lifecycle.adapters.nova import equipment
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import states
from nova_lifecycle.stop import rules
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import start
from nova_lifecycle.stop import state
from nova_lifecycle.stop import store

release_if_offloaded = start.release_if_offloaded
start_offloaded = start.start
#: From then on the sweep deletes it, once its server does not need it.
record_snapshot = store.add_snapshot
forget_snapshot = store.forget_snapshot
recorded_snapshots = store.snapshots
delete_snapshot = snapshots.try_delete
delete_unneeded_snapshot = snapshots.delete_alone
await_host = start.await_host
is_offloaded = state.is_offloaded
is_overdue = state.is_overdue
pulse = state.pulse
stage = state.stage
write = state.write

LEFT_ON = state.LEFT_ON


def is_leaving_host(instance: types.Instance) -> bool:
    """Whether a worker takes it off its host, should that be fenced."""
    found = state.read(instance.obj_context, instance)
    return found is not None and found.committed and (
        instance.vm_state in states.SHELVED_STATES)


def keys_for_disk(image_id: str | None) -> dict[str, str | None]:
    """Return the keys that name an offloaded server's snapshot, or none."""
    return {state.SNAPSHOT: image_id, 'shelved_image_id': image_id}


def keys_for_launch(
    instance: types.Instance, launched_at: datetime.datetime,
) -> dict[str, str | None]:
    """Return the key that keeps an offload valid if that column changes."""
    return {state.LAUNCHED_AT: clock.to_text(launched_at)} if state.read(
        instance.obj_context, instance) else {}


def loses_nothing(instance: types.Instance, has: equipment.Equipment) -> bool:
    """Whether a server that is off, on a host that is up, may be offloaded."""
    # Only its flavor can say that a passed-through device stores data.
    return not (
        rules.blockers(has, 'stop', vm_states.STOPPED, host_up=True) or
        rules.wishes_to_stay(False, instance.flavor.extra_specs, False))


def keys_of_offloaded(
    context: types.Context, instance: types.Instance, cause: str, zone: str,
    snapshot: str | None,
) -> dict[str, str | None]:
    """Return the keys with which a start brings a server back."""
    return state.Offload(
        context, instance, cause, vm_states.STOPPED, zone, snapshot,
        bool(instance.auto_disk_config), context.request_id, committed=True,
    ).keys

# SPDX-License-Identifier: Apache-2.0
"""Correct Nova's usage report and its notifications. Nothing is stored."""

import datetime
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states

from nova_lifecycle.adapters.nova import usage as nova_usage
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.runtime import hooks
from nova_lifecycle import states
from nova_lifecycle.trash import service as trash
from nova_lifecycle.usage import rules

# All of the trash's keys, so that its entry and its gaps can be read.
_KEY_PREFIX = 'lifecycle_trash_'


def deleted_at(instance: types.Instance) -> datetime.datetime | None:
    """Return when a server was deleted; Nova's column holds the deadline."""
    if instance.deleted or instance.vm_state == vm_states.DELETED:
        # The purge overwrites the column, but leaves the keys.
        moment = clock.from_text(
            instance.system_metadata.get(trash.DELETED_AT))
        if not moment and not instance.deleted_at:
            return None
        moment = moment or clock.normalize(instance.deleted_at)
    elif states.is_trashed_or_entering(instance) or (
            instance.deleted_at and instance.terminated_at):
        moment = trash.entry_of(instance).deleted_at
    else:
        return None
    if moment and moment <= clock.now():
        return moment
    # Its keys are lost. This is the latest that it can have been.
    return clock.normalize(
        instance.terminated_at or instance.updated_at or instance.created_at)


def _end_at_delete(instance: types.Instance) -> None:
    if moment := deleted_at(instance):
        ended_at = max(moment.replace(tzinfo=datetime.UTC),
                       instance.launched_at)
        instance.terminated_at = min(
            ended_at, instance.terminated_at or ended_at)
        instance.obj_reset_changes(['terminated_at'])


def _list_servers(call: hooks.Call) -> list[types.Instance]:
    """List as Nova would if each server had ended at its delete."""
    controller, context, start, stop, project_id, limit, marker = call.args
    listed: list[types.Instance] = []
    length, asked = limit, set()
    # A marker comes twice only if a server is in two cells, during a resize.
    while marker not in asked:
        asked.add(marker)
        found = call.method(
            controller, context, start, stop, project_id, length, marker)
        nova_usage.load_keys(found, _KEY_PREFIX)
        for instance in found:
            _end_at_delete(instance)
            if not instance.terminated_at or instance.terminated_at > start:
                listed.append(instance)
        # Only a full page gets a link to the next.
        if len(listed) >= limit or len(found) < length:
            break
        length = min(2 * length, conf.CONF.api.max_limit)
        marker = found[-1].uuid
    return listed[:limit]


def _hours(call: hooks.Call) -> float:
    """Leave out the stays in the trash that a restore has ended."""
    _controller, instance, start, stop = call.args
    hours = call()
    if hours and (gaps := trash.gaps_of(instance)):
        counted = (clock.normalize(max(start, instance.launched_at)),
                   clock.normalize(min(stop, instance.terminated_at or stop)))
        return max(hours - rules.hours_within(counted, gaps), 0)
    return hours


def _has_deleted_at(instance: types.Instance | None) -> bool:
    return bool(instance and instance.get('deleted_at', None))


def _to_announce(instance: types.Instance) -> datetime.datetime | None:
    # As in Nova's own restore, it is no longer deleted once that has begun.
    restoring = instance.task_state == task_states.RESTORING
    return None if restoring else deleted_at(instance)


def _legacy_payload(call: hooks.Call) -> dict[str, ty.Any]:
    payload, instance = call(), call.arg(1, 'instance')
    if _has_deleted_at(instance):
        nova_usage.correct_legacy(payload, _to_announce(instance))
    return payload


def _versioned_payload(call: hooks.Call) -> None:
    call()
    payload, instance = call.args[0], call.kwargs.get('instance')
    if 'deleted_at' in payload.SCHEMA and _has_deleted_at(instance):
        nova_usage.correct_versioned(payload, _to_announce(instance))


METHODS: dict[str, hooks.MethodHook] = {
    'SimpleTenantUsageController._get_instances_all_cells': _list_servers,
    'SimpleTenantUsageController._hours_for': _hours,
    'info_from_instance': _legacy_payload,
    'NotificationPayloadBase.populate_schema': _versioned_payload,
}

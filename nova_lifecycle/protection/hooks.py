# SPDX-License-Identifier: Apache-2.0
"""Where Nova's own calls meet a protected server."""

from collections import abc
import typing as ty

from oslo_utils import strutils

from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import protection
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.policies import servers as policies
from nova_lifecycle.protection import protect
from nova_lifecycle.runtime import hooks
from nova_lifecycle.runtime import notifications

KEY = 'lifecycle:protected'


def _asks(metadata: abc.Mapping[str, str] | None) -> bool:
    """Read the key that protects a server from its creation."""
    for key, value in (metadata or {}).items():
        if key.strip().lower() == KEY:
            try:
                return strutils.bool_from_string(value, strict=True)
            except ValueError as error:
                raise exceptions.BadRequest(
                    f'The metadata key {KEY} must be true or false, not '
                    f'{value[:64]!r}.') from error
    return False


def _create(call: hooks.Call) -> ty.Any:
    context = call.context
    if not _asks(call.kwargs.get('metadata')):
        return call()
    context.can(policies.PROTECT, {
        'project_id': context.project_id, 'user_id': context.user_id})
    instances, reservation_id = call()
    for instance in instances:
        notifications.about_server(context, 'server.protected', instance)
    return instances, reservation_id


def _new_instance(call: hooks.Call) -> types.Instance:
    """Nova keeps no such column until a server has a cell."""
    instance = call()
    instance.disable_terminate = _asks(instance.metadata)
    return instance


def _refuse(context: types.Context, instance: types.Instance) -> None:
    if instance.disable_terminate or (
            'id' not in instance and _asks(instance.metadata)):
        raise exceptions.Protected(instance.uuid)


def _unless_protected(call: hooks.Call, why: str = '') -> ty.Any:
    if call.instance.disable_terminate:
        raise exceptions.Protected(call.instance.uuid, why)
    with protection.beginning(call.context, call.instance):
        return call()


def _shelve(call: hooks.Call) -> None:
    if protect.shelve_loses_disk(call.context, call.instance):
        _unless_protected(
            call, 'An offload loses its ephemeral disks and its persistent '
            'memory; a stop in the mode "retain" does not. ')
    else:
        call()


def _evacuate(call: hooks.Call) -> ty.Any:
    instance = call.instance
    if call.arg(4, 'on_shared_storage'):
        # The destination then refuses, unless it sees the disks.
        return call()
    if not instance.disable_terminate:
        return _unless_protected(call)
    # Nova refuses while the host is up.
    if not storage.own_disks(instance) or hosts.can_reach(
            call.context, instance):
        return call()
    _check_disks_are_seen(call.context, instance, call.arg(3, 'host'))
    return call.changing(4, 'on_shared_storage', True)()


def _check_disks_are_seen(
    context: types.Context, instance: types.Instance, host: str | None,
) -> None:
    """:param host: the destination; None if the scheduler may pick any."""
    asked = [host] if host else [
        each.name for each in hosts.in_cell(context)
        if each.up and not each.disabled]
    answers = [
        sight and sight.seen.get(instance.uuid)
        for sight in storage.ask_about_disks(
            context, {name: [instance.uuid] for name in asked}).values()]
    if not any(answers) or False in answers:
        raise exceptions.Protected(
            instance.uuid,
            'Its new host might not see its disks, and would rebuild them. '
            'Name a host that shares its storage, or use "openstack host '
            'evacuation create", which finds one. ')


GUARDS: dict[str, hooks.Guard] = dict.fromkeys(
    (hooks.TRASH, hooks.DESTROY), _refuse)
METHODS: dict[str, hooks.MethodHook] = {
    'API.create': hooks.answering(_create),
    'API.rebuild': hooks.answering(_unless_protected),
    'API.shelve': hooks.answering(_shelve),
    'API.shelve_offload': hooks.answering(_shelve),
    'API.evacuate': hooks.answering(_evacuate),
    'BuildRequest.get_new_instance': _new_instance,
}

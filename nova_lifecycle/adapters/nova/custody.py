# SPDX-License-Identifier: Apache-2.0
"""Lock, stop and start a server on behalf of an owner who is gone."""

from nova.compute import instance_actions
from nova.compute import utils as compute_utils
from nova.objects import fields
from nova.virt import hardware

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf

#: Our entry in the server's action log.
QUARANTINE_ACTION = 'orphanQuarantine'

_REASON_KEY = 'locked_reason'
_REASON = ('Quarantined because its owner was deleted. An administrator can '
           'lift this with "openstack server orphan release".')


def needs_owner_to_boot(instance: types.Instance) -> bool:
    """Return whether only its user can read the secret of its vTPM."""
    if not hardware.get_vtpm_constraint(instance.flavor, instance.image_meta):
        return False
    return instance.flavor.extra_specs.get(
        'hw:tpm_secret_security', 'user') == 'user'


def _done_since_quarantine(
    context: types.Context, instance: types.Instance, name: str,
) -> bool:
    return name == next((
        each.action
        for each in action_log.newest_first(context, instance.uuid, None)
        if each.action in (name, QUARANTINE_ACTION)), None)


def started_since_quarantine(
    context: types.Context, instance: types.Instance,
) -> bool:
    return _done_since_quarantine(context, instance, instance_actions.START)


def _has_our_reason(instance: types.Instance) -> bool:
    return bool(instance.system_metadata.get(_REASON_KEY) == _REASON)


def has_our_lock(context: types.Context, instance: types.Instance) -> bool:
    # A later lock that gives no reason leaves ours in place.
    return (
        instance.locked and _has_our_reason(instance) and
        not _done_since_quarantine(context, instance, instance_actions.LOCK))


def drop_stale_reason(
    context: types.Context, instance: types.Instance,
) -> None:
    """Keep another's lock from ever being taken for ours."""
    if _has_our_reason(instance) and not has_our_lock(context, instance):
        servers.swap(context, instance, {_REASON_KEY: None})


def owner_lock(instance: types.Instance) -> str | None:
    """Return the reason of a lock that any member of the project can lift."""
    if instance.locked and instance.locked_by == 'owner':
        return str(instance.system_metadata.get(_REASON_KEY, ''))
    return None


def lock(context: types.Context, instance: types.Instance) -> None:
    _set_lock(context, instance, 'admin', _REASON)


def unlock(
    context: types.Context, instance: types.Instance, earlier: str | None,
) -> None:
    """:param earlier: what :func:`owner_lock` said before we locked it."""
    _set_lock(
        context, instance, None if earlier is None else 'owner',
        earlier or None)


def _set_lock(
    context: types.Context,
    instance: types.Instance,
    locked_by: str | None,
    reason: str | None,
) -> None:
    # Nova's own lock would overwrite one that was taken a moment ago.
    servers.swap(context, instance, {_REASON_KEY: reason},
                 locked=bool(locked_by), locked_by=locked_by)
    actions = fields.NotificationAction
    compute_utils.notify_about_instance_action(
        context, instance, conf.CONF.host,
        action=actions.LOCK if locked_by else actions.UNLOCK,
        source=fields.NotificationSource.API)


def stop(context: types.Context, instance: types.Instance) -> None:
    servers.compute_api().stop(contexts.renewed(context), instance)


def start(context: types.Context, instance: types.Instance) -> None:
    servers.compute_api().start(contexts.renewed(context), instance)

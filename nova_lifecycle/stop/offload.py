# SPDX-License-Identifier: Apache-2.0
"""Answer a stop or a suspend: retain the server's place, or offload it."""

import contextlib

from nova.compute import task_states
from nova.compute import vm_states
from nova import exception
from oslo_log import log as logging
from oslo_utils import uuidutils

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import equipment
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import shelve
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle import states
from nova_lifecycle.stop import offload_on_host
from nova_lifecycle.stop import rules
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import state
from nova_lifecycle.stop import store

LOG = logging.getLogger(__name__)


def stop(
    context: types.Context,
    instance: types.Instance,
    action: str,
    mode: str | None,
    accept_loss: bool,
) -> bool:
    """Offload a server, or return False for Nova to stop or suspend it.

    :param action: ``stop`` or ``suspend``.
    :param mode: None for a client that knows nothing of modes.
    """
    has = None
    if mode == rules.OFFLOAD:
        has = _check_explicit(context, instance, action, accept_loss)
    elif mode == rules.AUTO:
        has = _check_auto(context, instance, action)
    if has is None:
        state.stage(instance, {
            **state.NO_KEYS,
            state.RETAIN: 'True' if mode == rules.RETAIN else None})
        return False
    offload(context, instance, action, has)
    return True


def outlook(
    context: types.Context, instance: types.Instance,
) -> dict[str, object] | None:
    """Say what a stop would do now; None if it could not offload now."""
    if not _is_ready(instance, 'stop'):
        return None
    _has, found = _survey(context, instance, 'stop')
    offloads = _wants_offload(instance) and not (
        found or _denied_rules(context, instance))
    return {'auto': rules.OFFLOAD if offloads else rules.RETAIN,
            'losses': [name for name in found if name in rules.LOSSES],
            'obstacles': [name for name in found if name in rules.OBSTACLES]}


def _wants_offload(instance: types.Instance) -> bool:
    return rules.OFFLOAD == rules.auto_mode(
        instance.flavor.extra_specs, conf.CONF.lifecycle.stop_mode)


def _denied_rules(
    context: types.Context, instance: types.Instance,
) -> list[str]:
    # Whoever could not start it again must not have it offloaded unasked.
    return [f'policy for {rule}' for rule in ('shelve', 'unshelve')
            if not shelve.can(context, instance, rule, fatal=False)]


def _survey(
    context: types.Context, instance: types.Instance, action: str,
) -> tuple[equipment.Equipment, list[str]]:
    has = equipment.of_servers(context, [instance])[instance.uuid]
    return has, rules.blockers(
        has, action, instance.vm_state, hosts.can_reach(context, instance))


def _is_ready(instance: types.Instance, action: str) -> bool:
    return (instance.vm_state in rules.OFFLOADS_FROM[action] and
            not instance.task_state)


def _check_auto(
    context: types.Context, instance: types.Instance, action: str,
) -> equipment.Equipment | None:
    """Return the server's equipment if it is to be offloaded."""
    if not (_is_ready(instance, action) and _wants_offload(instance)):
        return None
    has, found = _survey(context, instance, action)
    found += _denied_rules(context, instance)
    if found:
        LOG.info('Retaining, because of: %s', ', '.join(found),
                 instance=instance)
        return None
    return has


def _check_explicit(
    context: types.Context,
    instance: types.Instance,
    action: str,
    accept_loss: bool,
) -> equipment.Equipment:
    shelve.can(context, instance, 'shelve', fatal=True)
    locks.check_lock(context, instance)
    if not _is_ready(instance, action):
        raise (exceptions.Busy if instance.task_state else
               exceptions.Conflict)(_why_not_ready(instance, action))
    has, found = _survey(context, instance, action)
    if reason := rules.refusal(instance.uuid, found, accept_loss):
        raise (exceptions.OffloadLoses if rules.OBSTACLES.keys().isdisjoint(
            found) else exceptions.OffloadRefused)(reason)
    return has


def _why_not_ready(instance: types.Instance, action: str) -> str:
    server = f'Server {instance.uuid}'
    if instance.task_state:
        return (f'{server} cannot be offloaded while its task state is '
                f'{instance.task_state}. Wait for that to end.')
    if instance.vm_state in states.SHELVED_STATES:
        return f'{server} is already {instance.vm_state}.'
    return (f'{server} is {instance.vm_state}. To be offloaded by a {action}, '
            f'it must be one of: {", ".join(rules.OFFLOADS_FROM[action])}.')


def offload(
    context: types.Context,
    instance: types.Instance,
    cause: str,
    has: equipment.Equipment,
) -> None:
    """Shelve a server, noting why. Its host does the rest."""
    image_id = uuidutils.generate_uuid()
    begun = state.Offload(
        context, instance, cause,
        from_state=instance.vm_state,
        zone=shelve.zone_of(context, instance),
        snapshot=None if has.root_on_volume else image_id,
        auto_disk_config=bool(instance.auto_disk_config),
        request=context.request_id)
    state.stage(instance, {**begun.keys, state.RETAIN: None})
    try:
        shelve.shelve(
            context, instance, image_id,
            lambda: store.add_snapshot(context, image_id, instance.uuid))
    except exception.InstanceUpdateConflict:
        raise
    except Exception as error:
        now = begun.reload()
        if now is None:
            raise
        if now.instance.task_state == task_states.SHELVING:
            LOG.exception('Could not begin the offload', instance=instance)
            _stop_instead(now, action_log.describe(error))


def _stop_instead(begun: state.Offload, reason: str) -> None:
    """End as a failed upload does, for a shelve that reached no host."""
    context, instance = begun.context, begun.instance
    begun.failed('offload', f'{offload_on_host.NOT_OFFLOADED} {reason}')
    begun.write(state.NO_KEYS, task_state=None)
    snapshots.for_server(context, instance.uuid)
    if instance.vm_state == begun.from_state == vm_states.ACTIVE:
        with contextlib.suppress(exception.InstanceUpdateConflict):
            # Under another id, or its action would hide the failed one.
            servers.compute_api().stop(contexts.renewed(context), instance)

# SPDX-License-Identifier: Apache-2.0
"""A restored server that has yet to get all its volumes. A start does it."""

from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import hooks
from nova_lifecycle import states
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import release
from nova_lifecycle.trash import rules
from nova_lifecycle.trash import take_back

#: The actions that make or copy a guest without a start.
NEED_VOLUMES = frozenset({
    'reboot', 'rebuild', 'resize', 'migrate', 'os-migrateLive', 'rescue',
    'shelve', 'shelveOffload', 'createImage', 'createBackup'})
#: These connect the volumes themselves.
NEED_ROOT = NEED_VOLUMES | {'evacuate'}


def _missing_root(instance: types.Instance) -> str | None:
    return None if states.is_trashed_or_entering(instance) else (
        instance.system_metadata.get(entry.LACKS_ROOT))


def check_action(instance: types.Instance, action: str | None) -> None:
    if action in NEED_ROOT and (root := _missing_root(instance)):
        raise exceptions.NoRootVolume(
            f'Server {instance.uuid} was restored without its root volume '
            f'{root}. Once that volume is available, the server takes it '
            f'back if you {rules.way_to_start(instance.vm_state)}.')
    if action in NEED_VOLUMES:
        check_connected(instance.obj_context, instance)


def check_connected(context: types.Context, instance: types.Instance) -> None:
    if (entry.TO_CONNECT in instance.system_metadata and
            attachments.awaits_host(instance)):
        raise exceptions.Conflict(
            f'Server {instance.uuid} was restored, but its host has yet to '
            f'connect its volumes. First '
            f'{rules.way_to_start(instance.vm_state)}.')


def require_root(context: types.Context, instance: types.Instance) -> None:
    """Refuse to boot without the root volume, unless it is free by now."""
    if not (root := _missing_root(instance)):
        return
    locks.check_lock(context, instance)
    with release.alone(context, instance):
        attempt = take_back.Attempt(context, instance)
        try:
            take_back.volumes(attempt, [attachments.as_root(instance, root)])
        except Exception as error:
            raise exceptions.Unavailable(
                f'Server {instance.uuid} needs its root volume {root} back, '
                f'and the volume service is not answering.') from error
        if attempt.missing:
            raise exceptions.NoRootVolume(
                f'Server {instance.uuid} cannot boot without its root volume. '
                f'{attempt.missing[0]} Make it available and start the '
                f'server again, or detach its other volumes and delete it.')
        servers.swap(context, instance, {
            entry.LACKS_ROOT: None,
            entry.TO_CONNECT: 'True' if instance.host else None})


def start_on_host(call: hooks.Call) -> None:
    if entry.TO_CONNECT in call.instance.system_metadata:
        attachments.connect(call.manager, call.context, call.instance)
        # Nova saves this with the end of the start.
        del call.instance.system_metadata[entry.TO_CONNECT]
    call()

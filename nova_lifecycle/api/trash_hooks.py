# SPDX-License-Identifier: Apache-2.0
"""What the trash does with requests to Nova's own routes."""

from nova_lifecycle.adapters import deletion
from nova_lifecycle.api import routing
from nova_lifecycle import exceptions
from nova_lifecycle.policies import trash as policies
from nova_lifecycle.trash import entering
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import purging
from nova_lifecycle.trash import restoring

ONLY_TRASHED = 'lifecycle:only_trashed'


def show(request: routing.ServerRequest) -> bool:
    instance = request.instance
    if entry.is_trashed(instance) and not request.context.can(
        policies.SHOW_SERVER, {'project_id': instance.project_id}, fatal=False,
    ):
        # Nova's own words, which some clients match.
        raise exceptions.NotFound(
            f'Instance {instance.uuid} could not be found.')
    return False


def delete(request: routing.ServerRequest) -> bool:
    return entering.delete(request.context, request.instance)


def final_delete(request: routing.ServerRequest) -> bool:
    # Left to itself, Nova would soft-delete for a project that keeps nothing.
    deletion.delete_now(request.context, request.instance)
    return True


def restore(request: routing.ServerRequest) -> bool:
    restoring.restore(request.context, request.instance)
    return True


def force_delete(request: routing.ServerRequest) -> bool:
    if entry.is_trashed(request.instance):
        purging.force_delete(request.context, request.instance)
        return True
    options = (request.body or {}).get('forceDelete')
    if isinstance(options, dict) and options.get(ONLY_TRASHED):
        raise exceptions.Conflict(
            f'Server {request.instance.uuid} is not in the trash, so it was '
            f'not purged. It may have just been restored.')
    return False


def change_volumes(request: routing.ServerRequest) -> bool:
    # Nova would send the work to the server's host.
    if entry.is_trashed(request.instance) and not request.instance.host:
        raise exceptions.Conflict(
            f'Server {request.instance.uuid} is in the trash and has no host. '
            f'Restore it before you attach or detach a volume.')
    return False


SERVER_HOOKS: dict[str, routing.ServerHook] = {
    'show': show,
    'delete': delete,
    'restore': restore,
    'force_delete': force_delete,
    'attach_volume': change_volumes,
    'detach_volume': change_volumes,
}
LAST_HOOKS: dict[str, routing.ServerHook] = {'delete': final_delete}

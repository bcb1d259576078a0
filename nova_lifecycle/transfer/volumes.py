# SPDX-License-Identifier: Apache-2.0
"""Give volumes to another project, without ever detaching them.

Cinder transfers only a volume whose status is ``available``. An attached one
is shown so for the moment of the transfer, while its attachments stay and
keep it from being deleted.
"""

import collections
from collections import abc

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters import cinder_transfers
from nova_lifecycle.adapters import keystone_roles
from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.adapters.nova import root_volume
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.transfer import records
from nova_lifecycle.transfer import released
from nova_lifecycle.transfer import roles
from nova_lifecycle.transfer import rules

FREE, OFFERED, RESERVED = 'available', 'awaiting-transfer', 'reserved'
_ATTACHED = ('in-use', RESERVED)
_PROJECT = cinder_transfers.PROJECT


def plan(
    context: types.Context, new: records.Plan,
    instances: abc.Sequence[types.Instance], free: abc.Iterable[str] = (),
) -> None:
    wanted: dict[str, dict[str, str | None]] = {each: {} for each in free}
    for instance in instances:
        for volume_id in released.volumes(context, instance):
            wanted.setdefault(volume_id, {})
        for each in attachments.volumes(instance):
            wanted.setdefault(each.volume_id, {})[instance.uuid] = (
                each.attachment_id)
    if not wanted:
        return
    client = cinder_transfers.Client(context)
    needs: collections.Counter[str] = collections.Counter()
    largest = 0
    for volume_id, held in wanted.items():
        volume = client.volume(volume_id)
        if not held and not (volume and volume['status'] == FREE and volume[
                _PROJECT] in (new.from_project_id, new.project_id)):
            new.warn(f'Volume {volume_id} was given up at the delete, and is '
                     f'gone or in use. It does not move.')
        elif volume is None:
            new.block('volume', volume_id, 'It is gone. Detach it.')
        elif volume[_PROJECT] != new.project_id:
            snapshots = client.snapshots(volume_id)
            if problem := _why_not(client, new, volume, snapshots, held):
                new.block('volume', volume_id, problem)
                continue
            new.volumes[volume_id] = {
                'status': volume['status'], 'attachments': held}
            new.change('volume', volume_id, (
                f'Moves, with {len(snapshots)} snapshot(s).' if snapshots
                else 'Moves.'))
            needs.update(_needs(volume, snapshots))
            largest = max(largest, volume['size'])
    if new.volumes:
        new.warn('Backups of its volumes stay with the old project.')
        for text in rules.shortages(
            {**needs, 'per_volume_gigabytes': largest},
            client.room(new.project_id),
        ):
            new.block(records.QUOTA, new.project_id, text)


def _needs(
    volume: records.Json, snapshots: list[records.Json],
) -> dict[str, int]:
    needs = {'volumes': 1, 'snapshots': len(snapshots),
             'gigabytes': sum(each['size'] for each in (volume, *snapshots))}
    return {**needs, **{f'{name}_{volume["volume_type"]}': amount
                        for name, amount in needs.items()}}


def _why_not(
    client: cinder_transfers.Client, new: records.Plan, volume: records.Json,
    snapshots: list[records.Json], held: abc.Mapping[str, str | None],
) -> str | None:
    if not keystone_roles.can_change_project():
        return ('[lifecycle_auth] is an application credential, which cannot '
                'accept a volume for another project. Give it a password.')
    if volume[_PROJECT] != new.from_project_id:
        return f'It belongs to project {volume[_PROJECT]}. Detach it.'
    if volume['encrypted']:
        return ('It is encrypted, and only its own project can hand over the '
                'key. Detach it, and have that project transfer it.')
    if volume.get('group_id') or volume.get('consistencygroup_id'):
        return 'It is in a volume group. Take it out.'
    if others := client.holders(volume['id']) - held.keys():
        return (f'Server {min(others)} has it too. Transfer them together, '
                f'or detach it from one.')
    if held and volume['status'] not in _ATTACHED:
        return f'Its status is {volume["status"]}. Wait, or mend that.'
    if not all(held.values()):
        return ('It was attached before Cinder had attachment records. '
                'Migrate the server once.')
    for each in snapshots:
        if each['status'] != FREE:
            return (f'Its snapshot {each["id"]} is {each["status"]}. Wait, or '
                    f'delete that.')
    if not client.may_use_type(new.project_id, volume['volume_type_id']):
        return (f'Project {new.project_id} may not use its type, '
                f'{volume["volume_type"]}. Give it access.')
    return None


def move(
    context: types.Context, volume_id: str, project_id: str,
    status: str = FREE, servers: abc.Collection[str] = (),
) -> None:
    """Safe to repeat.

    :param status: the one that it had, and is to have again.
    :raises Conflict: if Cinder or Keystone refuses.
    """
    client = cinder_transfers.Client(context)
    try:
        volume = put_back(client, volume_id, status)
        if volume is None or volume[_PROJECT] == project_id:
            return
        if volume['status'] != status:
            raise cinder.Refused(f'its status is {volume["status"]}')
        with roles.borrowed(context, project_id):
            taker = cinder_transfers.Client(context, project_id)
            try:
                if status != FREE:
                    client.show_as_free(volume_id)
                offer = client.offer(volume_id)
                # From the offer on, nobody can attach it.
                if others := client.holders(volume_id) - set(servers):
                    raise cinder.Refused(f'server {min(others)} has it too')
                taker.accept(*offer)
            finally:
                put_back(client, volume_id, status)
    except cinder.Refused as error:
        raise exceptions.Conflict(
            f'Volume {volume_id} cannot move: {error}.') from error


def put_back(
    client: cinder_transfers.Client, volume_id: str, status: str,
) -> records.Json | None:
    """Undo what a move does to a volume's status, however far that got."""
    volume = client.volume(volume_id)
    if volume and volume['status'] == OFFERED:
        client.withdraw_offers(volume_id)
        volume = client.volume(volume_id)
    if volume and volume['status'] == FREE != status:
        client.set_status(volume_id, status)
        volume['status'] = status
    return volume


def any_has_moved(context: types.Context, plan: records.Plan) -> bool:
    """Answer once no offer is left that could still be accepted."""
    if not plan.volumes:
        return False
    client = cinder_transfers.Client(context)
    found = [put_back(client, volume_id, was['status'])
             for volume_id, was in plan.volumes.items()]
    return any(each and each[_PROJECT] == plan.project_id for each in found)


def rival_of(
    context: types.Context, plan: records.Plan, server_id: str,
) -> str | None:
    """Name a server that attached one of its volumes as that looked free."""
    return min((
        other for volume_id, was in plan.volumes.items()
        if server_id in was['attachments']
        for other in cinder_transfers.Client(context).holders(volume_id)
        if other not in was['attachments']), default=None)


def attachments_of(plan: records.Plan, server_id: str) -> list[str]:
    return [was['attachments'][server_id] for was in plan.volumes.values()
            if server_id in was['attachments']]


def reserve_anew(
    context: types.Context, plan: records.Plan, instance: types.Instance,
) -> None:
    """Have Cinder work out again that a reserved volume is not attached."""
    for each in attachments.volumes(instance):
        if plan.volumes.get(each.volume_id, {}).get('status') == RESERVED:
            root_volume.renew_attachment(context, instance, each)

# SPDX-License-Identifier: Apache-2.0
"""Work out what a transfer would change, and what cannot move. Only reads."""

import collections
from collections import abc
import contextlib

from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import custody
from nova_lifecycle.adapters.nova import equipment
from nova_lifecycle.adapters.nova import groups
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import owners
from nova_lifecycle.adapters.nova import quota
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.rebuild import service as rebuild
from nova_lifecycle.schedules import service as schedules
from nova_lifecycle import states
from nova_lifecycle.transfer import ports
from nova_lifecycle.transfer import recipient
from nova_lifecycle.transfer import records
from nova_lifecycle.transfer import rules
from nova_lifecycle.transfer import store
from nova_lifecycle.transfer import volumes
from nova_lifecycle.trash import service as trash

LOG = logging.getLogger(__name__)

#: The step after which Nova counts the servers for their new project.
COUNTED = 'owner'

Instances = abc.Sequence[types.Instance]


def load(context: types.Context, server_id: str) -> types.Instance:
    """Return a server whose ``obj_context`` reaches its cell."""
    return cells.find_server(context, server_id, equipment.SERVER_ATTRS)[1]


def state_of(instance: types.Instance) -> rules.Server:
    """Describe a server, as if no transfer held it."""
    return rules.Server(
        instance.vm_state,
        None if states.is_in_transfer(instance) else instance.task_state,
        instance.host and hosts.state_for(instance.obj_context, instance),
        states.is_trashed(instance) and trash.entry_of(instance).purge_begun)


def loses_key_pair(plan: records.Plan, instance: types.Instance) -> bool:
    # Within a project, tools such as Terraform would replace the server.
    return bool(plan.leaves_project and instance.key_name and
                plan.servers[instance.uuid] != plan.user_id)


@contextlib.contextmanager
def _asking(service: str) -> abc.Iterator[None]:
    try:
        yield
    except exceptions.LifecycleError:
        raise
    except Exception as error:
        LOG.exception('Could not plan a transfer')
        raise exceptions.Unavailable(
            f'{service} could not be read, so it is not known what would '
            f'move: {str(error)[:200]}') from error


def make(
    context: types.Context, instances: Instances, user_id: str,
    project_id: str | None, network_id: str | None,
    transfer_id: str | None = None,
) -> records.Plan:
    """:param transfer_id: that of the transfer, once it has begun."""
    old, *others = {each.project_id for each in instances}
    if others:
        raise exceptions.BadRequest(
            'The servers of one transfer must all be in one project.')
    user_id, project_id, warnings = recipient.check(user_id, project_id or old)
    new = records.Plan(old, project_id, user_id, network_id, warnings=warnings,
                       servers={each.uuid: each.user_id for each in instances})
    if network_id and not new.leaves_project:
        raise exceptions.BadRequest(
            'network_id is only for a transfer to another project.')
    for instance in instances:
        _plan_server(context, new, instance, transfer_id)
    _plan_groups(context, new, instances)
    with _asking('Quota'):
        _plan_quota(context, new, instances, transfer_id)
    if new.leaves_project:
        with _asking('Cinder'):
            volumes.plan(context, new, instances)
        with _asking('Neutron'):
            ports.plan(context, new, instances)
        with _asking('Glance'):
            for instance in instances:
                _plan_images(context, new, instance)
    return new


def add_volumes(
    context: types.Context, new: records.Plan, instances: Instances,
    free: abc.Iterable[str],
) -> None:
    with _asking('Cinder'):
        volumes.plan(context, new, instances, free)


def _plan_server(
    context: types.Context, new: records.Plan, instance: types.Instance,
    transfer_id: str | None,
) -> None:
    other = store.of_server(context, instance.uuid)
    if other and other.id != transfer_id:
        new.block('server', instance.uuid, (
            f'Transfer {other.id} has it. Try again when that has ended.'))
    for problem in _problems(new, instance):
        new.block('server', instance.uuid, problem)
    restarts = new.leaves_project and instance.vm_state == vm_states.ACTIVE
    new.change('server', instance.uuid, (
        f'Goes from user {instance.user_id} to {new.user_id}' +
        f', and from project {new.from_project_id} to {new.project_id}' *
        new.leaves_project + '.' +
        ' It is shut down for that, and started again.' * restarts +
        ' It stays in the trash, with its deadline.' *
        states.is_trashed(instance)))
    if new.leaves_project and instance.launched_at:
        new.launched[instance.uuid] = clock.to_text(instance.launched_at)
    if loses_key_pair(new, instance):
        new.change('key_pair', instance.key_name,
                   f'Is no longer given to server {instance.uuid}.')
    if instance.user_id != new.user_id:
        new.warn("The old owner's SSH keys, and any password that they knew, "
                 "still work in the guest. Replace them, and add the new "
                 "owner's key.")
    if setter := schedules.user_of(context, instance.uuid):
        if new.leaves_project or setter == instance.user_id:
            new.schedules.append(instance.uuid)
            new.change('schedule', instance.uuid,
                       "Keeps its times, and runs with the new user's rights.")


def _problems(
    new: records.Plan, instance: types.Instance,
) -> abc.Iterator[str]:
    cell = instance.obj_context
    same_user = instance.user_id == new.user_id
    if same_user and not new.leaves_project:
        yield f'It belongs to user {new.user_id} already.'
    if problem := rules.why_not(state_of(instance), new.leaves_project):
        yield problem
    elif rebuild.is_unfinished(instance):
        yield 'Its last rebuild has yet to be called off. Try again soon.'
    if custody.needs_owner_to_boot(instance):
        yield ('Only its present owner can read the secret of its vTPM, so '
               'it would not boot for another. Copy its data to a new server.')
    if not new.leaves_project:
        return
    if instance.ephemeral_key_uuid or instance.trusted_certs:
        yield ("Its disk's key or its trusted certificates are the old "
               "project's, in the key manager. Copy its data to a new server.")
    if equipment.of_servers(cell, [instance])[instance.uuid].shares:
        yield 'It has a Manila share. Detach that.'
    if 'accel:device_profile' in instance.flavor.extra_specs:
        yield ("Cyborg holds its accelerator for the old project. Resize it "
               "to a flavor without one.")
    if instance.host and not owners.host_takes(
            cell, instance.host, new.project_id):
        yield ("An aggregate's filter_tenant_id keeps its host for other "
               "projects. Offload it first, or add the new project there.")
    if conf.CONF.osapi_compute_unique_server_name_scope == 'project':
        moved = instance.obj_clone()
        moved.project_id = new.project_id
        try:
            servers.check_hostname(cell, moved, instance.hostname)
        except exceptions.HostnameTaken:
            yield (f'A server of the new project has its hostname, '
                   f'{instance.hostname}. Change one of the two.')


def _plan_groups(
    context: types.Context, new: records.Plan, instances: Instances,
) -> None:
    found = {group.uuid: group for each in instances
             if (group := groups.group_of(context, each))}
    for group in found.values():
        staying = owners.members(
            context, [id for id in group.members if id not in new.servers])
        if not staying:
            new.server_groups.append(group.uuid)
            new.change('server_group', group.uuid, 'Moves with its members.')
        elif new.leaves_project:
            new.block('server_group', group.uuid, (
                f'{len(staying)} other member(s) would stay behind, such as '
                f'{min(each.uuid for each in staying)}. Transfer them '
                f'together.'))


def _plan_quota(
    context: types.Context, new: records.Plan, instances: Instances,
    transfer_id: str | None,
) -> None:
    if not new.leaves_project:
        live = [each for each in instances if not states.is_trashed(each) and
                each.user_id != new.user_id]
        try:
            if live:
                quota.check_user(context, live[0], new.user_id, live[1:])
        except exceptions.OverQuota as error:
            new.block(records.QUOTA, new.project_id, str(error))
        return
    needs: collections.Counter[str] = collections.Counter()
    for each in instances:
        needs.update(owners.needs(context, each, states.is_trashed(each)))
    new.needs = dict(+needs)
    if transfer_id is None:
        for other in store.under_way(context, project_id=new.project_id):
            if COUNTED not in other.progress.steps:
                needs.update({name: amount for name, amount
                              in other.plan.needs.items() if needs[name]})
    for name in owners.over_quota(context, new.user_id, new.project_id,
                                  dict(+needs), len(new.server_groups)):
        new.block(records.QUOTA, new.project_id,
                  f'The quota of {name} would be exceeded. Raise it.')


def _plan_images(
    context: types.Context, new: records.Plan, instance: types.Instance,
) -> None:
    own = dict.fromkeys(
        rebuild.images_of(instance.obj_context, instance),
        'Moves: it holds a disk that a rebuild kept.')
    if snapshot := glance.snapshot_id(instance):
        own[snapshot] = "Moves: it holds the offloaded server's disk."
    for image_id, detail in own.items():
        glance.ensure_reachable(context, image_id)
        new.images.append(image_id)
        new.change('image', image_id, detail)
    if instance.image_ref and instance.image_ref not in own and (
            not glance.is_open_to(context, instance.image_ref,
                                  new.project_id)):
        new.warn(f'Image {instance.image_ref} is not public, and does not '
                 f'move. A rebuild or a move to another host may need it: '
                 f'see that project {new.project_id} can use it.')

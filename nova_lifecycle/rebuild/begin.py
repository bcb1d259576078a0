# SPDX-License-Identifier: Apache-2.0
"""The API's part of a rebuild, and of its undo."""

from collections import abc
import dataclasses
import functools
import typing as ty

from oslo_serialization import jsonutils
from oslo_utils import uuidutils

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import hostless
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import rebuild as nova_rebuild
from nova_lifecycle.adapters.nova import root_volume
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.policies import servers as policies
from nova_lifecycle.rebuild import copies
from nova_lifecycle.rebuild import keep
from nova_lifecycle.rebuild import store
from nova_lifecycle.runtime import hooks
from nova_lifecycle.stop import service as stop

#: Carries the plan to the host, among values that Nova only passes on.
PLAN = 'lifecycle_rebuild_plan'
#: Tells our hook on Nova's method which copy to bring back.
_UNDO = 'lifecycle_undo'


def undo(
    context: types.Context, instance: types.Instance,
    options: dict[str, ty.Any],
) -> None:
    context.can(policies.UNDO_REBUILD, servers.policy_target(instance))
    servers.check_policy(context, instance, 'rebuild')
    copy = copies.find(context, instance, options.get('copy_id'))
    instance = nova_rebuild.load(context, instance.uuid)
    with nova_rebuild.refusals(copy.id):
        nova_rebuild.for_a_copy(servers.compute_api()).rebuild(
            context, instance, copy.image_id, None, reimage_boot_volume=True,
            **{_UNDO: copy})


def rebuild(call: hooks.Call) -> None:
    """Wrap Nova's rebuild."""
    context, instance = call.context, call.instance
    restored: store.Copy | None = call.kwargs.pop(_UNDO, None)
    offloaded = stop.await_host(instance)
    retention = conf.CONF.lifecycle.rebuild_retention
    if keep.KEEPING in instance.system_metadata:
        copies.end_earlier_rebuild(context, instance)
    if instance.task_state or not (retention or restored or offloaded):
        call()
        return
    locks.check_lock(context, instance)
    root = root_volume.of(instance)
    # Before microversion 2.93, a rebuild leaves a root volume as it is.
    replaces = root is None or bool(call.kwargs.get('reimage_boot_volume'))
    snapshot = glance.snapshot_id(instance) if offloaded else None
    if offloaded:
        _check_offloaded(call, snapshot)
    before = nova_rebuild.settings_of(instance)
    if root and replaces:
        before['volume_image'] = root_volume.image_names(context, root)
    copy = None
    # So an undo can be undone even if the option has since been set to 0.
    if replaces and (retention or restored) and (
            root or snapshot or not offloaded):
        _check_can_keep(context, instance, undoing=restored is not None)
        copy = _new_copy(context, instance, before, snapshot, bool(root),
                         restored)
    plan = keep.Plan(before, copy.id if copy else None)
    if restored:
        plan = dataclasses.replace(
            plan, undoes=restored.id, after=restored.before)
    try:
        if offloaded:
            _without_host(call, plan, restored, bool(root), replaces)
        else:
            _on_host(call, plan, restored)
    except Exception:
        if copy:
            copies.withdraw(context, copy)
        raise


def _check_offloaded(call: hooks.Call, snapshot: str | None) -> None:
    uuid = call.instance.uuid
    if snapshot and call.arg(3, 'image_href') == snapshot:
        raise exceptions.BadRequest(
            f'Image {snapshot} is the disk of server {uuid}. Start the '
            f'server to have it back.')
    if call.kwargs.get('files_to_inject') or call.kwargs.get(
            'preserve_ephemeral'):
        raise exceptions.NoHost(
            f'Server {uuid} is offloaded, and only a host can inject files '
            f'or preserve a disk. Start it first.')


def _check_can_keep(
    context: types.Context, instance: types.Instance, undoing: bool,
) -> None:
    limit = conf.CONF.lifecycle.rebuild_max_copies * (2 if undoing else 1)
    if len(copies.kept(context, instance)) >= limit:
        raise exceptions.TooManyCopies(
            f'Server {instance.uuid} has {limit} copies of earlier disks, '
            f'which is the most, so its disk could not be kept. Delete one '
            f'("openstack server rebuild copy delete"), or wait for one to '
            f'expire.')
    if glance.images_must_be_signed():
        why = 'hosts boot only signed images, and a copy is not signed'
    elif instance.host and not (
        hosts.can_reach(context, instance) and
        rpc.ask_host(context, instance.host, 'keeps_disks') is True
    ):
        why = 'its host is not answering, or lacks this release of the plugin'
    else:
        return
    raise exceptions.NotKept(
        f'Server {instance.uuid} was not rebuilt, since its disk could not '
        f'be kept: {why}. Ask an administrator.')


def _new_copy(
    context: types.Context, instance: types.Instance,
    before: nova_rebuild.Settings, snapshot: str | None, on_volume: bool,
    restored: store.Copy | None,
) -> store.Copy:
    copy_id = uuidutils.generate_uuid()
    deadline = clock.after(conf.CONF.lifecycle.rebuild_retention)
    copy = store.Copy(
        copy_id, instance.uuid, context.user_id, store.MAKING,
        None if on_volume else snapshot or copy_id, clock.now(),
        max(deadline, restored.expires_at) if restored else deadline, before)
    store.add(context, copy)
    if snapshot:
        stop.forget_snapshot(context, snapshot)
    return copy


def _take_settings(
    context: types.Context, instance: types.Instance, restored: store.Copy,
) -> None:
    """Nova has just given the server the settings of the copy's image."""
    copies.check_still_kept(context, restored)
    keys, values = nova_rebuild.changes_for(
        instance, restored.before, with_names=False)
    stop.write(context, instance, keys, **values)
    nova_rebuild.put_back_rest(context, instance.uuid, restored.before)
    instance.refresh()
    nova_rebuild.tell_scheduler(context, instance)


def _casting(
    call: hooks.Call, plan: keep.Plan, restored: store.Copy | None,
    cast: abc.Callable[..., object],
) -> ty.Any:
    """Return a compute API that ends its part with ours."""
    snapshot = glance.snapshot_id(call.instance)

    def ours(context: types.Context, **args: ty.Any) -> None:
        instance = args['instance']
        try:
            if restored:
                _take_settings(context, instance, restored)
        except exceptions.NoUndo as error:
            if not instance.host:
                stop.write(context, instance, stop.keys_for_disk(snapshot))
            keep.Rebuild(context, instance, plan).call_off(str(error))
            raise
        cast(context, **args)

    return nova_rebuild.casting_with(call.manager, ours)


def _on_host(
    call: hooks.Call, plan: keep.Plan, restored: store.Copy | None,
) -> None:
    def cast(context: types.Context, **args: ty.Any) -> None:
        args['orig_sys_metadata'][PLAN] = jsonutils.dumps(
            dataclasses.asdict(plan))
        call.manager.compute_task_api.rebuild_instance(context, **args)

    stop.stage(call.instance, {keep.KEEPING: plan.copy_id})
    call(_casting(call, plan, restored, cast))


def _without_host(
    call: hooks.Call, plan: keep.Plan, restored: store.Copy | None,
    on_volume: bool, replaces: bool,
) -> None:
    instance = call.instance
    if on_volume and replaces:
        keys = {keep.KEEPING: plan.copy_id}
        cast = functools.partial(_ask_conductor, plan)
    else:
        # The old snapshot becomes the copy, in the save that begins the task.
        keys = stop.keys_for_disk(restored.image_id if restored else None)
        cast = functools.partial(
            _end_at_once, plan,
            None if plan.copy_id else glance.snapshot_id(instance))
    api = nova_rebuild.without_host(
        _casting(call, plan, restored, cast), instance)
    stop.stage(instance, keys)
    with hostless.as_stopped(instance):
        call(api)


def _ask_conductor(
    plan: keep.Plan, context: types.Context, **args: ty.Any,
) -> None:
    rpc.conductor().cast(
        context, 'reimage_offloaded', server_id=args['instance'].uuid,
        image_id=args['image_ref'], plan=dataclasses.asdict(plan))


def _end_at_once(
    plan: keep.Plan, unwanted: str | None, context: types.Context,
    **args: ty.Any,
) -> None:
    """The next start makes the disk, from the image or from the copy."""
    instance = args['instance']
    copies.review(context, instance)
    stop.write(context, instance, task_state=None)
    if unwanted:
        stop.delete_unneeded_snapshot(context, unwanted)
    done = keep.Rebuild(context, instance, plan)
    if plan.copy_id:
        done.announce('disk_kept', copy_id=plan.copy_id)
    done.finish_undo()

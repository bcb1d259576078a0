# SPDX-License-Identifier: Apache-2.0
"""A server's disks, and which hosts can see them."""

from collections import abc
import dataclasses
import os
import typing as ty

from nova import objects
from nova.virt import storage_users
from oslo_log import log as logging
from oslo_serialization import jsonutils

from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import rbd
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf

LOG = logging.getLogger(__name__)

Mappings: ty.TypeAlias = abc.Sequence[ty.Any]

IMAGE_NAMES = {'root': ('disk',), 'ephemeral': ('disk.local', 'disk.eph0')}

#: Servers in one question, which has to be answered within the timeout.
_BATCH = 50

#: A block device mapping.
Mapping: ty.TypeAlias = ty.Any

BlockDevices: ty.TypeAlias = objects.BlockDeviceMappingList


def sees_disks(
    manager: types.ComputeManager, instance: types.Instance,
) -> bool:
    """Whether all of a server's own disks are here. Errors are raised."""
    return bool(_look(
        manager.driver, instance, own_disks(instance)))


def look_for_disks(
    manager: types.ComputeManager,
    context: types.Context,
    server_ids: abc.Sequence[str],
) -> dict[str, bool]:
    """Say whose disks this host sees, leaving out those it cannot tell of."""
    instances = servers.load_many(context, server_ids, ('flavor',))
    if not instances:
        return {}
    mappings = objects.BlockDeviceMappingList.bdms_by_instance_uuid(
        context, list(server_ids))
    disks = {each.uuid: own_disks(
        each, mappings.get(each.uuid, [])) for each in instances}
    seen = {uuid: True for uuid, own in disks.items() if not own}
    try:
        pool = rbd.images(manager.driver)
    except Exception:
        LOG.exception('Could not list the images of the RBD pool')
        return seen
    for each in instances:
        answer = _try_to_look(manager, each, disks[each.uuid], pool)
        if answer is not None:
            seen[each.uuid] = answer
    if pool is None:
        for each in _may_be_old_copies(context, manager.host, [
                each for each in instances
                if disks[each.uuid] and seen.get(each.uuid)]):
            LOG.warning('Its disks here may be an old copy, as %s is not '
                        'known to share them', each.host, instance=each)
            del seen[each.uuid]
    return seen


def _may_be_old_copies(
    context: types.Context, host: str, instances: list[types.Instance],
) -> list[types.Instance]:
    """Nova leaves a copy behind a move if the other host is silent."""
    folder = conf.CONF.instances_path
    sharing = storage_users.get_storage_users(folder) if instances else ()
    unproven = [each for each in instances if each.host not in sharing]
    visitors = migrations.past_visitors(context, host) if unproven else ()
    return [each for each in unproven if each.uuid in visitors]


def register_use(host: str) -> None:
    """Sign Nova's list of the hosts that share an instances folder.

    Nova does so only with its image cache, and not when it starts.
    """
    if os.path.isdir(conf.CONF.instances_path):
        storage_users.register_storage_use(conf.CONF.instances_path, host)


def surely_sees_disks(
    manager: types.ComputeManager,
    instance: types.Instance,
    mappings: Mappings,
) -> bool:
    return bool(_try_to_look(
        manager, instance, own_disks(instance, mappings)))


def _try_to_look(
    manager: types.ComputeManager,
    instance: types.Instance,
    disks: abc.Sequence[str],
    pool: frozenset[str] | None = None,
) -> bool | None:
    try:
        return not disks or _look(manager.driver, instance, disks, pool)
    except Exception:
        LOG.exception('Could not look for its disks', instance=instance)
        return None


def has_files(manager: types.ComputeManager, instance: types.Instance) -> bool:
    """Whether anything of a server's is here, if only its config drive."""
    if not hasattr(manager.driver, 'image_backend'):
        return bool(manager.driver.instance_on_disk(instance))
    return rbd.has_images(manager, instance.uuid) or _is_there(
        os.path.join(conf.CONF.instances_path, instance.uuid))


def _look(
    driver: ty.Any,
    instance: types.Instance,
    disks: abc.Sequence[str],
    pool: frozenset[str] | None = None,
) -> bool | None:
    """Return None for a part, which a rebuild might destroy."""
    on_disk = bool(driver.instance_on_disk(instance))
    if not hasattr(driver, 'image_backend'):
        return on_disk
    # libvirt says yes on any rbd host, and for a folder with no disk in it.
    # It says no for a folder that it cannot reach, or write to.
    kind = conf.CONF.libvirt.images_type

    def exists(name: str) -> bool:
        image = driver.image_backend.by_name(instance, name)
        if pool is not None:
            return image.rbd_name in pool
        return image.exists() or (kind != 'rbd' and _is_there(image.path))

    if not on_disk and _is_there(
            os.path.join(conf.CONF.instances_path, instance.uuid)):
        LOG.warning('Cannot write to its folder', instance=instance)
        return None
    if not on_disk and kind != 'lvm':
        return False
    found = [any(map(exists, IMAGE_NAMES[disk])) for disk in disks]
    if on_disk and all(found):
        return True
    if any(found):
        LOG.warning('Only a part of its files is here', instance=instance)
        return None
    return False


def _is_there(path: str) -> bool:
    """Unlike ``os.path.exists``, raise for a stale or forbidden path."""
    try:
        os.stat(path)
    except FileNotFoundError:
        return False
    return True


@dataclasses.dataclass
class Sight:
    """What a host has said of servers' disks."""

    #: A server that is not here is unknown.
    seen: dict[str, bool] = dataclasses.field(default_factory=dict)
    #: It runs the first release, whose no may hide an error, and which needs
    #: a key to receive an encrypted volume.
    outdated: bool = False


def ask_about_disks(
    context: types.Context, questions: abc.Mapping[str, abc.Sequence[str]],
) -> dict[str, Sight | None]:
    """Ask each host about its list of servers; None for no answer."""
    def ask(host: str) -> Sight | None:
        server_ids, sight = questions[host], Sight()
        for start in range(0, len(server_ids) or 1, _BATCH):
            batch = server_ids[start:start + _BATCH]
            answer = rpc.ask_host(
                context, host, 'look_for_disks', server_ids=batch)
            if answer is NotImplemented:
                sight.outdated = True
                answer = rpc.ask_host(
                    context, host, 'find_disks', server_ids=batch)
                if isinstance(answer, list):
                    answer = dict.fromkeys(answer, True)
            if not isinstance(answer, dict):
                return sight if start else None
            sight.seen.update(answer)
        return sight

    return rpc.ask_hosts(questions, ask)


def is_encrypted(connection_info: abc.Mapping[str, ty.Any] | None) -> bool:
    """Cinder sets this, and os-brick looks for a key only if it is set."""
    return bool(((connection_info or {}).get('data') or {}).get('encrypted'))


def has_encrypted_volume(mappings: abc.Iterable[Mapping]) -> bool:
    return any(is_encrypted(jsonutils.loads(each.connection_info))
               for each in mappings if each.connection_info)


def own_disks(
    instance: types.Instance, mappings: abc.Sequence[Mapping] | None = None,
) -> list[str]:
    if mappings is None:
        mappings = instance.get_bdms()
    root = next((each for each in mappings if each.is_root), None)
    disks = [] if (root.is_volume if root else not instance.image_ref) else [
        'root']
    if instance.flavor.ephemeral_gb or any(
        not each.is_volume and each.source_type == 'blank' and
        each.guest_format != 'swap' for each in mappings
    ):
        disks.append('ephemeral')
    return disks


def block_devices(
    context: types.Context, instances: abc.Sequence[types.Instance],
) -> dict[str, BlockDevices]:
    uuids = [instance.uuid for instance in instances]
    found = BlockDevices.bdms_by_instance_uuid(context, uuids) if uuids else {}
    return {uuid: BlockDevices(context, objects=list(found.get(uuid, ())))
            for uuid in uuids}


def volumes_of(disks: BlockDevices) -> list[objects.BlockDeviceMapping]:
    return [disk for disk in disks if disk.is_volume and disk.volume_id]


def has_volumes(disks: BlockDevices) -> bool:
    return bool(volumes_of(disks))

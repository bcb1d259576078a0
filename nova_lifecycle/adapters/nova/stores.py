# SPDX-License-Identifier: Apache-2.0
"""Where a host keeps disks, and whose it finds there.

Unlike ``storage``, this looks at the disks of running servers, and of
thousands. So it reads no database, and makes none of libvirt's image objects,
which write into a server's folder.
"""

from collections import abc
import hashlib
import os
import typing as ty

from nova import objects
from nova.storage import rbd_utils
from nova.virt import storage_users
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import rbd
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import conf

LOG = logging.getLogger(__name__)

#: By a host's name and a server's id, the server's own disks.
Question: ty.TypeAlias = abc.Mapping[str, abc.Mapping[str, abc.Sequence[str]]]


def survey(
    manager: types.ComputeManager, question: Question,
) -> dict[str, ty.Any]:
    """Return a ``store`` name, equal on hosts that share one, and ``seen``.

    ``seen`` leaves out the servers that this host cannot tell of.
    """
    pool = rbd.images(manager.driver)
    sharers = None
    if pool is None:
        sharers = sorted({manager.host, *storage_users.get_storage_users(
            conf.CONF.instances_path)})
        store = hashlib.sha256(' '.join(sharers).encode()).hexdigest()
    else:
        ceph = rbd_utils.RBDDriver()
        store = f'{ceph.get_fsid()}/{ceph.pool}'
    seen = {}
    for host, servers in question.items():
        for uuid, disks in servers.items():
            try:
                found = _look(manager.driver, uuid, disks, pool)
            except OSError as error:
                LOG.warning('Could not look for the disks of server %s: %s',
                            uuid, error)
                continue
            # Else it may be a copy that a move has left behind.
            if not found or sharers is None or host in sharers:
                seen[uuid] = found
    return {'store': store, 'seen': seen}


def _look(
    driver: ty.Any, uuid: str, disks: abc.Sequence[str],
    pool: frozenset[str] | None,
) -> bool:
    instance = objects.Instance(uuid=uuid, flavor=objects.Flavor(
        extra_specs={}))
    if not hasattr(driver, 'image_backend'):
        return bool(driver.instance_on_disk(instance))
    folder = os.path.join(conf.CONF.instances_path, uuid)
    if pool is not None:
        names = {name for each in storage.IMAGE_NAMES.values() for name in each
                 if f'{uuid}_{name}' in pool}
    else:
        try:
            names = set(os.listdir(folder))
        except FileNotFoundError:
            return False
        if not driver.instance_on_disk(instance):
            raise PermissionError(f'Cannot write to {folder}')
    return all(names.intersection(storage.IMAGE_NAMES[each]) for each in disks)

# SPDX-License-Identifier: Apache-2.0
"""Volumes and their attachments."""

from collections import abc
import contextlib
import typing as ty

from nova.compute import utils as compute_utils
from nova import exception
from nova import objects
from nova.volume import cinder
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types

LOG = logging.getLogger(__name__)

# Cinder ends these by itself, and will then delete the volume.
_BUSY = ('backing-up', 'restoring-backup', 'creating', 'downloading',
         'uploading', 'extending', 'retyping', 'reverting')


class Refused(Exception):
    """Cinder has answered no. Any other error means that we don't know."""


@contextlib.contextmanager
def refusals() -> abc.Iterator[None]:
    try:
        yield
    except (exception.VolumeNotFound, exception.Forbidden) as error:
        raise Refused('it has been deleted, or given away') from error
    except (exception.InvalidInput, exception.InvalidVolume) as error:
        raise Refused(error.format_message().rstrip('.')) from error


def owner_of(context: types.Context, volume_id: str) -> str | None:
    """Return a volume's project, if Cinder's policy shows it."""
    return getattr(cinder.cinderclient(context).volumes.get(volume_id),
                   'os-vol-tenant-attr:tenant_id', None)


def check_free(
    context: types.Context, instance: types.Instance, volume_id: str,
) -> None:
    """:raises Refused: unless a server may have a volume, and at no cost."""
    volume_api = servers.compute_api().volume_api
    with refusals():
        volume = volume_api.get(context, volume_id)
        # A member cannot see another project's.
        if context.is_admin and owner_of(context, volume_id) not in (
                None, instance.project_id):
            raise Refused('it belongs to another project')
        if instance.host:
            volume_api.check_availability_zone(context, volume, instance)
    no_rival = volume['multiattach'] or (
        list(volume.get('attachments', ())) == [instance.uuid])
    if volume['status'] != 'available' and not (
            no_rival and volume['status'] == 'in-use'):
        raise Refused('it is in use elsewhere' if volume['status'] == 'in-use'
                      else f'its status is {volume["status"]}')


def servers_with(context: types.Context, volume_id: str) -> list[str]:
    return list(servers.compute_api().volume_api.get(
        context, volume_id).get('attachments', ()))


def mend_attachments(instance: types.Instance, disks: ty.Any = None) -> None:
    """Leave each volume of a server that no host runs with one attachment.

    Nova lets go of a host by making a new attachment, deleting the old one and
    then saving the new one's id. Cut short, that leaves one too many, or the
    id of none. A failure here is only logged: it leaves things as they were.
    """
    context = contexts.admin()
    try:
        for disk in instance.get_bdms() if disks is None else disks:
            if not disk.attachment_id:
                continue
            # Nova's own call lists only the caller's project.
            found = [each.id for each in cinder.cinderclient(
                context, '3.44', skip_version_check=True,
            ).attachments.list(search_opts={
                'all_tenants': 1, 'instance_id': instance.uuid,
                'volume_id': disk.volume_id})]
            if found and disk.attachment_id not in found:
                disk.attachment_id = found[0]
                disk.save()
            for stray in set(found) - {disk.attachment_id}:
                servers.compute_api().volume_api.attachment_delete(
                    context, stray)
    except Exception as error:
        LOG.warning('Could not look for stray volume attachments: %r', error,
                    instance=instance)


def check_volumes(
    context: types.Context, volume_ids: abc.Iterable[str],
) -> None:
    """Raise unless Cinder answers this context about each volume."""
    for volume_id in volume_ids:
        servers.compute_api().volume_api.get(context, volume_id)


def release_volume(
    context: types.Context,
    instance: types.Instance,
    volume: objects.BlockDeviceMapping,
) -> str | None:
    volume_api = servers.compute_api().volume_api
    with contextlib.suppress(exception.VolumeNotFound):
        if volume.attachment_id:
            with contextlib.suppress(exception.VolumeAttachmentNotFound):
                volume_api.attachment_delete(context, volume.attachment_id)
        elif instance.uuid in volume_api.get(
            context, volume.volume_id,
        ).get('attachments', {}):
            # Attached before Cinder had attachment records.
            if connector := compute_utils.get_stashed_volume_connector(
                    volume, instance):
                volume_api.terminate_connection(
                    context, volume.volume_id, connector)
            volume_api.detach(
                context.elevated(), volume.volume_id, instance.uuid)
        if volume.delete_on_termination:
            return _delete_volume(context, instance, volume.volume_id)
    return None


def _delete_volume(
    context: types.Context, instance: types.Instance, volume_id: str,
) -> str | None:
    volume_api = servers.compute_api().volume_api
    try:
        volume_api.delete(context, volume_id)
    except exception.InvalidInput as refusal:
        status = volume_api.get(context, volume_id)['status']
        if status in _BUSY:
            raise
        if status != 'deleting':
            # Snapshots, another attachment, a key that is not ours to delete:
            # no wait will end those.
            LOG.warning('Keeping volume %s, which Cinder will not delete: %s',
                        volume_id, refusal, instance=instance)
            return f'{volume_id} ({status})'
    return None

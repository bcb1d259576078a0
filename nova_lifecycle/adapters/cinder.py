# SPDX-License-Identifier: Apache-2.0
"""Volumes and their attachments."""

import typing as ty

from nova.volume import cinder
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types

LOG = logging.getLogger(__name__)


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

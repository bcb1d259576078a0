# SPDX-License-Identifier: Apache-2.0
"""Make an image or a backup of an offloaded server, from its snapshot."""

import contextlib

from nova.compute import task_states
from oslo_log import log as logging

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import hostless
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.stop import service as stop

LOG = logging.getLogger(__name__)

WAITING = (task_states.IMAGE_SNAPSHOT_PENDING, task_states.IMAGE_BACKUP)
COPYING = task_states.IMAGE_UPLOADING


def ask(
    instance: types.Instance, context: types.Context, stand_in: object,
    image_id: str, backup_type: str | None = None, rotation: int = 0,
) -> None:
    rpc.conductor().cast(
        context, 'copy_snapshot', server_id=instance.uuid,
        source_id=glance.snapshot_id(instance) or instance.image_ref,
        image_id=image_id, backup_type=backup_type, rotation=rotation)


class Endpoint:
    """Runs in a conductor, with the token of the user who asked."""

    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        pass

    def copy_snapshot(
        self, context: types.Context, server_id: str, source_id: str,
        image_id: str, backup_type: str | None, rotation: int,
    ) -> None:
        context = cells.reach_server(context, server_id)
        instance = servers.load(context, server_id)
        if not (instance and stop.is_offloaded(instance) and
                instance.task_state in WAITING and
                action_log.is_latest(context, server_id)):
            LOG.info('Dropping a copy to image %s that came too late',
                     image_id)
            return
        stop.write(context, instance, task_state=COPYING)
        try:
            glance.copy_data(
                context, source_id, image_id, stop.pulse(context, instance))
        except Exception as error:
            LOG.exception('Could not make the image', instance=instance)
            action_log.record_failure(
                context, server_id, context.request_id, 'lifecycle_image',
                f'No image was made. {action_log.describe(error)}',
                conf.CONF.host)
            stop.delete_snapshot(context, image_id)
        else:
            if backup_type is not None:
                hostless.rotate_backups(
                    context, instance, backup_type, rotation)
        finally:
            with contextlib.suppress(exceptions.ServerChanged):
                stop.write(context, instance, task_state=None)

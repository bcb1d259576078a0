# SPDX-License-Identifier: Apache-2.0
"""A host's part: let go of what a stopped guest had, and take up the new."""

from collections import abc
import contextlib

from nova_lifecycle.adapters import neutron
from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import root_volume
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle import states
from nova_lifecycle.transfer import records


def record_ports(
    context: types.Context, instance: types.Instance,
    wanted: list[records.Json],
) -> None:
    """Have Nova know a server's new ports, in the order of the old."""
    if not wanted:
        return
    bound = {port['id']: port for port in neutron.find(
        context, 'ports', device_id=instance.uuid)}
    wanted = [each for each in wanted if each['id'] in bound]
    attachments.record_ports(
        context, instance,
        [(bound[each['id']], each['tag']) for each in wanted])
    neutron.cache_ports(
        context, instance, [bound[each['id']] for each in wanted],
        [each['id'] for each in wanted if not each['made_by_nova']])
    # One of Neutron's events may have had Nova write the list too.
    now = servers.load(context, instance.uuid)
    if now and [vif['id'] for vif in now.get_network_info()] != [
            each['id'] for each in wanted]:
        raise exceptions.ServerChanged(instance.uuid)


class Endpoint:
    """Each step is safe to repeat, and returns False if it comes late."""

    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        self._manager = service.manager

    @contextlib.contextmanager
    def _held(
        self, context: types.Context, server_id: str,
    ) -> abc.Iterator[types.Instance | None]:
        with locks.host_lock(server_id):
            instance = servers.load(context, server_id)
            yield instance if instance and states.is_in_transfer(
                instance) and instance.host == self._manager.host else None

    def is_off_for_transfer(
        self, context: types.Context, server_id: str,
    ) -> bool:
        instance = servers.load(context, server_id)
        return instance is not None and not states.may_be_running(
            guests.power_of(self._manager, instance))

    def unplug_for_transfer(
        self, context: types.Context, server_id: str,
    ) -> bool:
        with self._held(context, server_id) as instance:
            if instance and (ports := instance.get_network_info()):
                # Some drivers plug nothing.
                with contextlib.suppress(NotImplementedError):
                    self._manager.driver.unplug_vifs(instance, ports)
            return instance is not None

    def connect_after_transfer(
        self, context: types.Context, server_id: str,
        ports: list[records.Json], old_attachments: list[str],
    ) -> bool:
        """Some backends change a volume's credentials with its project."""
        with self._held(context, server_id) as instance:
            if instance is None:
                return False
            record_ports(context, instance, ports)
            for volume in attachments.volumes(instance):
                if volume.attachment_id in old_attachments:
                    if volume.connection_info:
                        attachments.disconnect(
                            self._manager, context, instance, volume)
                    root_volume.renew_attachment(context, instance, volume)
            attachments.connect(self._manager, context, instance)
            return True

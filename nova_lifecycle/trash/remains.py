# SPDX-License-Identifier: Apache-2.0
"""Remove a purged server's disks when its own host cannot."""

from nova.compute import task_states

from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import states

#: Living hosts that are asked whether they see the disks.
HOSTS_ASKED = 16


class Endpoint:
    """What a purge asks of a host that may share the server's storage."""

    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        self._manager = service.manager

    def has_files(self, context: types.Context, server_id: str) -> bool:
        instance = servers.load(context, server_id)
        return instance is not None and storage.has_files(
            self._manager, instance)

    def remove_files(self, context: types.Context, server_id: str) -> bool:
        """Return whether they are gone."""
        with locks.host_lock(f'remains-{server_id}'):
            instance = servers.load(context, server_id)
            # Only a purge that has begun can never be undone.
            if not (instance and states.is_trashed(instance) and
                    instance.task_state == task_states.DELETING):
                return False
            guests.remove_files(self._manager, context, instance)
            return not storage.has_files(self._manager, instance)


def remove(context: types.Context, instance: types.Instance) -> bool:
    """Have a living host remove them. Return False if none is seen to.

    :raises nova_delete.Failed: if a host sees them, and has yet to.
    """
    if hosts.state_of(context, instance.host) is not states.HostState.FENCED:
        # The guest may be running on them.
        return False
    answers = rpc.ask_hosts(
        hosts.neighbours(context, instance.host)[:HOSTS_ASKED],
        lambda host: rpc.ask_host(
            context, host, 'has_files', server_id=instance.uuid))
    seeing = [host for host, answer in answers.items() if answer is True]
    if seeing and not any(
        rpc.ask_host(context, host, 'remove_files', server_id=instance.uuid)
        for host in seeing[:2]
    ):
        raise nova_delete.Failed(
            f'Waiting for another host to remove its disks: {seeing[0]} '
            f'sees them, and has not removed them')
    return bool(seeing)

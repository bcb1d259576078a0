# SPDX-License-Identifier: Apache-2.0
"""Wait for what was asked of a server, and find out how it went."""

import logging

from osc_lib import exceptions

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client

LOG = logging.getLogger(__name__)


class Task:
    """Follows one server from the request to its end."""

    def __init__(self, api: client.Client, server_id: str) -> None:
        self.server_id = server_id
        self.status = ''
        self._api = api
        self._earlier: set[str] | None = None

    def _actions(self) -> list[client.Json]:
        try:
            return list(self._api.get(
                f'/servers/{self.server_id}/os-instance-actions',
            )['instanceActions'])
        except client.ApiError as error:
            LOG.info('Could not read the action log: %s', error)
            return []

    def note_actions(self) -> None:
        self._earlier = {action['request_id'] for action in self._actions()}

    def has_ended(self) -> bool:
        server = self._api.get(f'/servers/{self.server_id}')['server']
        self.status = server['status']
        # SHELVED is a step on the way.
        return (self.status != 'SHELVED' and
                not server.get('OS-EXT-STS:task_state'))

    def failure(self) -> str:
        """Return the reason that the cloud gave for this request, if any."""
        if self._earlier is None:
            return ''
        return next((
            action['message'] for action in self._actions()
            if action['request_id'] not in self._earlier and
            action['message'] not in (None, 'Error')), '')

    def wait(self, verb: str, timeout: float, *statuses: str) -> None:
        """Raise unless it ends in one of these, with no failure on record."""
        base.wait_until(
            self.has_ended, timeout, f'server {self.server_id} to {verb}')
        failure = self.failure()
        if failure or self.status not in statuses:
            reason = failure or 'See "openstack server event list".'
            raise exceptions.CommandError(
                f'Server {self.server_id} is {self.status}. {reason}')

# SPDX-License-Identifier: Apache-2.0
"""``openstack server trash purge``."""

import argparse
import logging

from osc_lib import exceptions

from nova_lifecycle.osc import client
from nova_lifecycle.osc.trash import take_out

LOG = logging.getLogger(__name__)


class PurgeTrash(take_out.TakeOut):
    """Destroy server(s) in the trash now. This can not be undone"""

    verb = 'purge'
    outcome = 'purged'
    caution = ' This can not be undone.'

    def foresee(self, entry: client.Json, args: argparse.Namespace) -> None:
        for state in ('held', 'locked'):
            if entry.get(state):
                LOG.warning('Server %s is %s, so its purge may be refused.',
                            entry['id'], state)

    def start(self, entry: client.Json, args: argparse.Namespace) -> None:
        # A plain forceDelete would destroy a server that someone restored
        # since we looked it up.
        self.api.server_action(
            entry['id'], 'forceDelete', {'lifecycle:only_trashed': True})

    def is_done(self, server_id: str, entry: client.Json | None) -> bool:
        if entry is None:
            server = self.live_server(server_id)
            if server and not server.get('OS-EXT-STS:task_state'):
                raise exceptions.CommandError(
                    f'Server {server_id} was not purged: it is out of the '
                    f'trash, with the status {server["status"]}.')
            return server is None
        if entry['status'] != 'purging' and entry.get('purge_error'):
            raise exceptions.CommandError(
                f'Server {server_id} is still in the trash: '
                f'{entry["purge_error"]}')
        return False

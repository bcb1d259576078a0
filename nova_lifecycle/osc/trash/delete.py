# SPDX-License-Identifier: Apache-2.0
"""Make the stock ``openstack server delete`` say how to undo it."""

import argparse
import datetime
import functools
import logging
import time
import typing as ty

from cliff import hooks

from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup
from nova_lifecycle.osc import values

LOG = logging.getLogger(__name__)

#: Seconds to wait for each of the two replies that the notice needs.
TIMEOUT = 2.0
# Times are cut to whole seconds, and API nodes' clocks differ a little.
_SLACK = 2.0


class DeleteHook(hooks.CommandHook):
    """Asks nothing until the deletes are done, and never fails them."""

    def get_parser(
        self, parser: argparse.ArgumentParser,
    ) -> argparse.ArgumentParser:
        return parser

    def get_epilog(self) -> str:
        return ('Where the cloud has the trash of nova-lifecycle, "openstack '
                'server trash restore" undoes a delete without --force.')

    def before(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        # cliff skips after() when one of several deletes fails, and the
        # others still deserve their notice.
        if not getattr(parsed_args, 'force', False):
            self.cmd.take_action = functools.partial(  # type: ignore
                self._delete_and_tell, self.cmd.take_action)
        return parsed_args

    def after(self, parsed_args: argparse.Namespace, return_code: int) -> int:
        return return_code

    def _delete_and_tell(
        self, delete: ty.Callable[..., ty.Any], args: argparse.Namespace,
    ) -> ty.Any:
        started = time.monotonic()
        try:
            result = delete(args)
        except Exception:
            if len(args.server) > 1:
                self._try_to_tell(args.server, started)
            raise
        self._try_to_tell(args.server, started)
        return result

    def _try_to_tell(self, servers: list[str], started: float) -> None:
        try:
            self._tell(set(servers), started)
        except Exception as error:
            LOG.info('Could not ask about the trash: %s', error)

    def _tell(self, servers: set[str], started: float) -> None:
        manager = self.cmd.app.client_manager  # type: ignore[attr-defined]
        api = manager.lifecycle.impatient(TIMEOUT)
        if not api.has_feature('trash'):
            return
        if not api.supports(client.V1_3):
            LOG.warning('This cloud has a trash. "openstack server trash '
                        'list" shows what can be restored, and until when.')
            return
        # The event is written before the DELETE is answered, and only if the
        # server is kept. Its entry in the trash may come later.
        since = api.cloud_time() - datetime.timedelta(
            seconds=time.monotonic() - started + _SLACK)
        events = api.get(
            client.path('events'), action='trash.trashed',
            user_id=manager.auth_ref.user_id,
            since=values.format_moment(since))['events']
        ids = set(map(lookup.as_uuid, servers))
        latest = {event['server_id']: event['detail']
                  for event in reversed(events)}
        for server_id, detail in latest.items():
            if server_id in ids or detail.get('name') in servers:
                LOG.warning(
                    'Server %r is in the trash until %s. To undo the delete: '
                    'openstack server trash restore %s',
                    detail.get('name'), detail['purge_at'], server_id)

# SPDX-License-Identifier: Apache-2.0
"""``openstack server trash restore``."""

import argparse
from collections import abc
import contextlib
import logging
import typing as ty

from keystoneauth1 import exceptions as keystoneauth_exceptions
from osc_lib import exceptions

from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup
from nova_lifecycle.osc.trash import entries
from nova_lifecycle.osc.trash import take_out
from nova_lifecycle.osc import values

LOG = logging.getLogger(__name__)


@contextlib.contextmanager
def _only_advice(what: str, entry: client.Json) -> abc.Iterator[None]:
    """A warning that can't be had never stops, or fails, a restore."""
    try:
        yield
    except (exceptions.CommandError,
            keystoneauth_exceptions.ClientException) as error:
        LOG.warning(
            'Could not learn %s for server %s: %s', what, entry['id'], error)


def _new_name(args: argparse.Namespace) -> str | None:
    return args.name if args.server else None


class RestoreTrash(take_out.TakeOut):
    """Restore server(s) from the trash"""

    verb = 'restore'
    outcome = 'restored'
    name_help = (
        "With one <server>, its new name. With none, only servers with this "
        "name, or that match this shell pattern, such as 'web-*'")

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--stopped',
            action='store_true',
            help='Do not boot a server that was running',
        )

    def filters_given(self, args: argparse.Namespace) -> list[str]:
        return [name for name in super().filters_given(args)
                if not (name == 'name' and args.server)]

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        if _new_name(parsed_args):
            if len(parsed_args.server) > 1:
                raise exceptions.CommandError(
                    '--name renames one server, and several were given. To '
                    'select by a pattern, name no server, and quote the '
                    "pattern: --name 'web-*'.")
            self.api.require(client.V1_3, 'Restoring under a new --name')
        if parsed_args.stopped:
            self.api.require(client.V1_3, '--stopped')
        # The servers that this command gives each name, in each project.
        self._claims: dict[tuple[str, str], list[str]] = {}
        # Each server's last trash.incomplete event that needs no telling.
        self._old_news: dict[str, client.Json | None] = {}
        super().take_action(parsed_args)

    def foresee(self, entry: client.Json, args: argparse.Namespace) -> None:
        self._warn_of_namesake(entry, args)
        if entry.get('attachments') != 'release':
            return
        with _only_advice('what would come back', entry):
            parts = entries.get(self.api, entry['id'])['comes_back']
            if parts is None:
                raise exceptions.CommandError('A service did not answer.')
            for part in parts:
                if not part['available']:
                    LOG.warning('Server %s would come back without its %s',
                                entry['id'], entries.describe_part(part))

    def start(self, entry: client.Json, args: argparse.Namespace) -> None:
        self._warn_of_namesake(entry, args)
        options: client.Json = {}
        if args.stopped:
            options['lifecycle:stopped'] = True
        if name := _new_name(args):
            options['lifecycle:name'] = name
        with _only_advice('what earlier restores missed', entry):
            self._old_news[entry['id']] = self._last_incomplete(entry)
        self.api.server_action(entry['id'], 'restore', options or None)
        self._warn_of_missing(entry)

    def conclude(self, entry: client.Json) -> None:
        # A worker finishes a restore that the API could not.
        self._warn_of_missing(entry)

    def _warn_of_missing(self, entry: client.Json) -> None:
        with _only_advice('whether everything came back', entry):
            event = self._last_incomplete(entry)
            if event and event != self._old_news.get(entry['id']):
                self._old_news[entry['id']] = event
                LOG.warning(
                    'Server %s comes back stopped, since some of it is '
                    'missing:%s', entry['id'], ''.join(
                        f'\n  {values.printable(sentence)}'
                        for sentence in event['detail']['missing']))

    def _last_incomplete(self, entry: client.Json) -> client.Json | None:
        if entry.get('attachments') != 'release':
            return None
        events = self.api.get(
            client.path('events'), server_id=entry['id'], limit=1,
            action='trash.incomplete', since=entry['deleted_at'])['events']
        return events[0] if events else None

    def _warn_of_namesake(
        self, entry: client.Json, args: argparse.Namespace,
    ) -> None:
        name = _new_name(args) or entry['name']
        project_id = entry['project_id']
        claims = self._claims.setdefault((project_id, name), [])
        if not name or entry['id'] in claims:
            return
        others = list(claims)
        claims.append(entry['id'])
        manager: ty.Any = self.app.client_manager
        scope = {}
        if project_id != getattr(manager.auth_ref, 'project_id', None):
            scope = {'all_tenants': True, 'project_id': project_id}
        with _only_advice('whether the name is in use', entry):
            others += [
                server['id']
                for server in lookup.servers_named(self.api, name, **scope)
                if server['id'] not in claims]
        if others:
            LOG.warning(
                'Server %s will share the name %r with %s. To rename it: '
                'openstack server set --name NAME %s',
                entry['id'], name, ', '.join(others), entry['id'])

    def is_done(self, server_id: str, entry: client.Json | None) -> bool:
        if entry is not None:
            if entry['status'] == 'restoring':
                return False
            raise exceptions.CommandError(
                f'The restore failed: server {server_id} is still in the '
                f'trash, until {entry["purge_at"]}. Try again, or ask an '
                'administrator.')
        server = self.live_server(server_id)
        if server is None:
            raise exceptions.CommandError(
                f'Server {server_id} was deleted again meanwhile.')
        return not server.get('OS-EXT-STS:task_state')

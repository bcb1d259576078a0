# SPDX-License-Identifier: Apache-2.0
"""``openstack server trash list|show|restore|purge|set|usage``."""

import abc
import argparse
import datetime
import logging

from osc_lib import exceptions

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup
from nova_lifecycle.osc import values

LOG = logging.getLogger(__name__)

_SIZE_COLUMNS = {'VCPUs': 'vcpus', 'RAM MB': 'ram_mb', 'Disk GB': 'disk_gb'}


def _get(api: client.Client, server_id: str) -> client.Json:
    entry: client.Json = api.get(client.path('trash', server_id))['server']
    return entry


def _find(
    api: client.Client, name_or_id: str, all_projects: bool,
) -> client.Json:
    # Never Nova's own look-up: it hides a trashed server from a member, and
    # would find the live server that has taken its name.
    return lookup.find_one(
        name_or_id,
        'server in the trash',
        by_id=lambda server_id: _get(api, server_id),
        by_name=lambda name: api.list_all(
            client.path('trash'), 'servers',
            name=name, all_projects=all_projects),
        hint='See "openstack server trash list".',
    )


def _add_server_argument(
    parser: argparse.ArgumentParser, many: bool = True,
) -> None:
    parser.add_argument(
        'server',
        metavar='<server>',
        nargs='+' if many else None,
        help='Server in the trash (name or ID)',
    )
    parser.add_argument(
        '--all-projects',
        action='store_true',
        help='Look for the name in every project (admin only)',
    )


class ListTrash(base.Lister):
    """List deleted servers that can still be restored"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            '--name',
            metavar='<name>',
            help='Only servers with exactly this name',
        )
        parser.add_argument(
            '--all-projects',
            action='store_true',
            help='Include every project (admin only)',
        )
        lookup.add_place_filters(parser)
        parser.add_argument(
            '--long',
            action='store_true',
            help='List more fields',
        )
        base.add_paging_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        api = self.api
        listing = api.list_all(
            client.path('trash'), 'servers',
            limit=parsed_args.limit,
            marker=parsed_args.marker,
            name=parsed_args.name,
            all_projects=parsed_args.all_projects,
            **lookup.place_filters(self.app.client_manager, parsed_args),
        )
        base.warn_of_missing_cells(listing.unavailable_cells)
        if not api.has_feature('trash'):
            LOG.warning('The trash is off on this cloud: a delete is final.')
        # A page keeps the API's order, so that its last ID is the next marker.
        if parsed_args.limit is None and parsed_args.marker is None:
            listing.items.sort(
                key=lambda entry: entry['deleted_at'] or '', reverse=True)

        columns = {'ID': 'id', 'Name': 'name'}
        if parsed_args.all_projects or parsed_args.long:
            columns['Project ID'] = 'project_id'
        columns |= {
            'Status': 'status',
            'Deleted At': 'deleted_at',
            'Purge At': 'purge_at',
            'Held': 'held',
        }
        if parsed_args.long:
            columns |= {
                'Locked': 'locked',
                'Deleted By': 'deleted_by',
                'Restorable': 'restorable',
                'Restores To': 'restores_to',
                'Host': 'host',
                **_SIZE_COLUMNS,
                'Purge Error': 'purge_error',
            }
        return base.table(columns, listing.items)


class ShowTrash(base.ShowOne):
    """Show a server in the trash"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        _add_server_argument(parser, many=False)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        return base.record(
            _find(self.api, parsed_args.server, parsed_args.all_projects))


class _TakeOut(base.Command):
    """Restore and purge: a server action, then a wait for its outcome."""

    verb: str
    outcome: str

    @abc.abstractmethod
    def start(self, server_id: str) -> None:
        """Ask Nova for the action."""

    @abc.abstractmethod
    def is_done(self, server_id: str, entry: client.Json | None) -> bool:
        """Judge by the trash entry, None once gone; raise on failure."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        _add_server_argument(parser)
        base.add_wait_options(parser, until=f'each server is {self.outcome}')

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        api = self.api
        ids = {}

        def start(name: str) -> None:
            ids[name] = _find(api, name, parsed_args.all_projects)['id']
            self.start(ids[name])

        def wait(name: str) -> None:
            base.wait_until(
                lambda: self._poll(ids[name]), parsed_args.timeout,
                f'server {ids[name]} to be {self.outcome}')

        batch = base.Batch(self.verb, parsed_args.server)
        batch.each(start)
        if parsed_args.wait:
            batch.each(wait)
        batch.finish()

    def _poll(self, server_id: str) -> bool:
        try:
            entry = _get(self.api, server_id)
        except client.NotFound:
            entry = None
        return self.is_done(server_id, entry)

    def live_server(self, server_id: str) -> client.Json | None:
        try:
            server: client.Json = self.api.get(
                f'/servers/{server_id}')['server']
        except client.NotFound:
            return None
        return None if server['status'] == 'DELETED' else server


class RestoreTrash(_TakeOut):
    """Restore server(s) from the trash"""

    verb = 'restore'
    outcome = 'restored'

    def start(self, server_id: str) -> None:
        self.api.server_action(server_id, 'restore')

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


class PurgeTrash(_TakeOut):
    """Destroy server(s) in the trash now. This can not be undone"""

    verb = 'purge'
    outcome = 'purged'

    def start(self, server_id: str) -> None:
        # A plain forceDelete would destroy a server that someone restored
        # since we looked it up.
        self.api.server_action(
            server_id, 'forceDelete', {'lifecycle:only_trashed': True})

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


class SetTrash(base.Command):
    """Hold server(s) in the trash, or move their purge time (admin only)"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        _add_server_argument(parser)
        hold = parser.add_mutually_exclusive_group()
        hold.add_argument(
            '--hold',
            dest='held',
            action='store_const',
            const=True,
            help='Keep the server until the hold is lifted',
        )
        hold.add_argument(
            '--no-hold',
            dest='held',
            action='store_const',
            const=False,
            help='Lift the hold',
        )
        when = parser.add_mutually_exclusive_group()
        when.add_argument(
            '--purge-at',
            metavar='<time>',
            type=values.moment,
            help='Purge at this time, such as 2027-01-31T18:00Z (UTC if it '
                 'has no zone)',
        )
        when.add_argument(
            '--purge-in',
            metavar='<duration>',
            type=values.duration,
            help='Purge this long from now, such as 7d or 36h',
        )

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        changes: client.Json = {}
        if parsed_args.held is not None:
            changes['held'] = parsed_args.held
        purge_at = parsed_args.purge_at
        if parsed_args.purge_in is not None:
            now = datetime.datetime.now(datetime.UTC)
            purge_at = now + datetime.timedelta(seconds=parsed_args.purge_in)
        if purge_at is not None:
            changes['purge_at'] = values.format_moment(purge_at)
        if not changes:
            raise exceptions.CommandError(
                'Nothing to set. Give --hold, --no-hold, --purge-at or '
                '--purge-in.')

        api = self.api

        def update(name: str) -> None:
            entry = _find(api, name, parsed_args.all_projects)
            api.put(client.path('trash', entry['id']), {'server': changes})

        batch = base.Batch('set', parsed_args.server)
        batch.each(update)
        batch.finish()


class ListTrashUsage(base.Lister):
    """Show the capacity that the trash holds (admin only)"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        lookup.add_place_filters(parser)
        parser.add_argument(
            '--by',
            choices=('project', 'host'),
            help='Add up by project or by host (default: a row for each '
                 'project on each host)',
        )

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        listing = self.api.list_all(
            client.path('trash-usage'), 'usages',
            **lookup.place_filters(self.app.client_manager, parsed_args))
        base.warn_of_missing_cells(listing.unavailable_cells)

        groups = {'Project ID': 'project_id', 'Host': 'host'}
        if parsed_args.by:
            del groups['Host' if parsed_args.by == 'project' else 'Project ID']
        amounts = {'Servers': 'servers', **_SIZE_COLUMNS}
        rows: dict[tuple[str | None, ...], client.Json] = {}
        for usage in listing.items:
            group = {key: usage[key] for key in groups.values()}
            row = rows.setdefault(tuple(group.values()), group)
            for key in amounts.values():
                row[key] = row.get(key, 0) + usage[key]
        return base.table(groups | amounts, rows.values())

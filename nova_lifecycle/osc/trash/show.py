# SPDX-License-Identifier: Apache-2.0
"""``openstack server trash list|show|usage``."""

import argparse
import logging

from cliff import columns as cliff_columns

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup
from nova_lifecycle.osc.trash import entries
from nova_lifecycle.osc import values

LOG = logging.getLogger(__name__)

_SIZE_COLUMNS = {'VCPUs': 'vcpus', 'RAM MB': 'ram_mb', 'Disk GB': 'disk_gb'}

# A field that holds an ID: what it identifies, and the field for its name.
_NAMED = {
    'deleted_by': ('user', 'deleted_by_name'),
    'image_id': ('image', 'image_name'),
    'project_id': ('project', 'project_name'),
    'user_id': ('user', 'user_name'),
}


class ListTrash(base.Lister):
    """List deleted servers that can still be restored"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            '--all-projects',
            action='store_true',
            help='Include every project (admin only)',
        )
        entries.add_filters(parser)
        parser.add_argument(
            '--long',
            action='store_true',
            help='List more fields',
        )
        base.add_paging_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        found = entries.select(
            self, parsed_args, parsed_args.limit, parsed_args.marker).items
        if not self.api.has_feature('trash'):
            LOG.warning('The trash is off on this cloud: a delete is final.')
        # A page keeps the API's order, so that its last ID is the next marker.
        if parsed_args.limit is None and parsed_args.marker is None:
            found = entries.latest_first(found)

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
            if self.api.supports(client.V1_3) and base.shows_added_column(
                    parsed_args, 'Attachments'):
                columns['Attachments'] = 'attachments'
        return base.table(columns, found)


class _Texts(cliff_columns.FormattableColumn[list[str]]):

    def human_readable(self) -> str:
        return ', '.join(map(values.printable, self._value))


class _ComesBack(cliff_columns.FormattableColumn[list[client.Json] | None]):

    def human_readable(self) -> str:
        if self._value is None:
            return 'unknown: a service did not answer'
        return '\n'.join(
            f'{"yes" if part["available"] else "no"}: '
            f'{entries.describe_part(part)}' for part in self._value)


class ShowTrash(base.ShowOne):
    """Show a server in the trash, and what a restore would bring back"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        entries.add_server_argument(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        entry = entries.find(
            self, parsed_args.server, parsed_args.all_projects)
        # A name is found in the list, whose entries are short.
        if self.api.supports(client.V1_3) and 'comes_back' not in entry:
            entry = entries.get(self.api, entry['id'])
        for field, (kind, name_field) in _NAMED.items():
            if field in entry:
                entry[name_field] = self.names.of(kind, entry[field])
        for field, column in (
            ('addresses', _Texts), ('tags', _Texts),
            ('comes_back', _ComesBack),
        ):
            if field in entry:
                entry[field] = column(entry[field])
        return base.record(entry)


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

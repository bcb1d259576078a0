# SPDX-License-Identifier: Apache-2.0
"""Find trashed servers: one by its name, or many by filters."""

import argparse
import fnmatch

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup
from nova_lifecycle.osc import values

FILTERS = ('since', 'before', 'deleted_by', 'name', 'project', 'host')
PATTERN_HELP = (
    "Only servers with this name, or that match this shell pattern, such as "
    "'web-*'")


def get(api: client.Client, server_id: str) -> client.Json:
    entry: client.Json = api.get(client.path('trash', server_id))['server']
    return entry


def label(entry: client.Json) -> str:
    # The name is its owner's text, and may go to an operator's terminal.
    return f'{entry["id"]} ({entry["name"]!r})'


def describe(command: base.Command, entry: client.Json) -> str:
    """A line that tells a server from others of its name."""
    line = (f'{label(entry)}, deleted at '
            f'{entry["deleted_at"] or "an unknown time"}')
    if user_id := entry.get('deleted_by'):
        line += f' by {command.names.of("user", user_id) or user_id}'
    if project_id := entry.get('project_id'):
        line += (
            f' in {command.names.of("project", project_id) or project_id}')
    return values.printable(line)


def latest_first(found: list[client.Json]) -> list[client.Json]:
    return sorted(
        found, key=lambda entry: entry['deleted_at'] or '', reverse=True)


def find(
    command: base.Command, name_or_id: str, all_projects: bool,
) -> client.Json:
    api = command.api

    def by_name(name: str) -> client.Listing:
        listing = api.list_all(
            client.path('trash'), 'servers',
            name=name, all_projects=all_projects)
        listing.items = latest_first(listing.items)
        return listing

    # Never Nova's own look-up: it hides a trashed server from a member, and
    # would find the live server that has taken its name.
    return lookup.find_one(
        name_or_id,
        'server in the trash',
        by_id=lambda server_id: get(api, server_id),
        by_name=by_name,
        hint='See "openstack server trash list".',
        describe=lambda entry: describe(command, entry),
    )


def add_server_argument(
    parser: argparse.ArgumentParser, nargs: str | None = None,
) -> None:
    parser.add_argument(
        'server',
        metavar='<server>',
        nargs=nargs,
        help='Server in the trash (name or ID)',
    )
    parser.add_argument(
        '--all-projects',
        action='store_true',
        help='Look in every project (admin only)',
    )


def add_filters(
    parser: argparse.ArgumentParser, name_help: str = PATTERN_HELP,
) -> None:
    base.add_time_filters(parser, 'servers deleted')
    parser.add_argument(
        '--deleted-by',
        metavar='<user>',
        help='Only servers that this user deleted (name or ID)',
    )
    lookup.add_domain_option(parser, 'user')
    parser.add_argument(
        '--name', metavar='<pattern>', type=values.not_blank, help=name_help)
    lookup.add_place_filters(parser)


def select(
    command: base.Command,
    args: argparse.Namespace,
    limit: int | None = None,
    marker: str | None = None,
) -> client.Listing:
    """The entries that pass every filter, in the API's order."""
    api, manager = command.api, command.app.client_manager
    since, before = base.time_filters(args)
    user_id = None if args.deleted_by is None else lookup.user_id(
        manager, args.deleted_by, args.user_domain)
    query = lookup.place_filters(manager, args)
    if args.name and not set(args.name) & set('*?['):
        query['name'] = args.name
    if api.supports(client.V1_3):
        query.update(
            deleted_since=since, deleted_before=before, deleted_by=user_id)

    # All is checked here too, since an older cloud lacks those filters.
    def matches(entry: client.Json) -> bool:
        at, name = entry['deleted_at'], entry['name'] or ''
        return all((
            not since or at and at >= since,
            not before or at and at < before,
            not user_id or entry['deleted_by'] == user_id,
            args.name in (None, name) or fnmatch.fnmatchcase(name, args.name),
        ))

    listing = api.list_all(
        client.path('trash'), 'servers', limit=limit, marker=marker,
        keep=matches if since or before or user_id or args.name else None,
        all_projects=args.all_projects, **query)
    base.warn_of_missing_cells(listing.unavailable_cells)
    return listing


def describe_part(part: client.Json) -> str:
    """One item of ``comes_back``, with the reason if it would not."""
    line = f'{part["kind"].replace("_", " ")} {part["id"]}'
    if part['reason']:
        line += f' ({part["reason"].rstrip(".")})'
    return values.printable(line)

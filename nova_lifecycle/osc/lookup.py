# SPDX-License-Identifier: Apache-2.0
"""From a name or an ID to exactly one thing."""

import argparse
from collections import abc
import re
import typing as ty
import uuid

from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions

from nova_lifecycle.osc import client
from nova_lifecycle.osc import values


def as_uuid(text: str) -> str | None:
    """The ID as Nova writes it, or None if the text is not a UUID."""
    try:
        return str(uuid.UUID(text.strip()))
    except ValueError:
        return None


def find_one(
    name_or_id: str,
    kind: str,
    by_id: abc.Callable[[str], client.Json],
    by_name: abc.Callable[[str], client.Listing],
    id_key: str = 'id',
    hint: str = '',
    describe: abc.Callable[[client.Json], str] | None = None,
) -> client.Json:
    """Find by ID, then by name; anything but one sure match is an error.

    :param kind: what is looked for, in the words of an error message
    :param by_id: raises client.NotFound when there is no such ID
    :param by_name: lists the items with exactly that name
    :param hint: a sentence to add when nothing matches
    :param describe: a line that tells an item from its namesakes
    """
    if not name_or_id.strip():
        raise exceptions.CommandError(f'Give the name or ID of a {kind}.')
    item_id = as_uuid(name_or_id)
    if item_id:
        try:
            return by_id(item_id)
        except client.NotFound:
            pass  # A name may look like an ID.

    found = by_name(name_or_id)
    ids = ', '.join(item[id_key] for item in found.items)
    if len(found.items) > 1:
        choices = f' {ids}' if describe is None else ''.join(
            f'\n  {describe(item)}' for item in found.items)
        raise exceptions.CommandError(
            f'More than one {kind} is named {name_or_id!r}. Use one of these '
            f'IDs:{choices}')
    if found.unavailable_cells:
        raise exceptions.CommandError(
            f'A cell is down, so the name {name_or_id!r} can not be told to '
            f'mean one {kind}. Use its ID. Found in the other cells: '
            f'{ids or "none"}')
    if not found.items:
        raise exceptions.CommandError(
            f'No {kind} has the name or ID {name_or_id!r}. {hint}'.strip())
    return found.items[0]


def add_domain_option(parser: argparse.ArgumentParser, owner: str) -> None:
    """Add ``--project-domain`` or ``--user-domain``."""
    parser.add_argument(
        f'--{owner}-domain',
        metavar=f'<{owner}-domain>',
        help=f'Domain of the {owner} (name or ID), where {owner} names '
             'collide',
    )


def project_id(
    manager: ty.Any, name_or_id: str, domain: str | None = None,
) -> str:
    """The ID of a project. An ID is taken as it is: it may be deleted."""
    return _identity_id(manager, 'project', name_or_id, domain)


def user_id(
    manager: ty.Any, name_or_id: str, domain: str | None = None,
) -> str:
    """The ID of a user. An ID is taken as it is: it may be deleted."""
    return _identity_id(manager, 'user', name_or_id, domain)


def _identity_id(
    manager: ty.Any, kind: str, name_or_id: str, domain: str | None,
) -> str:
    if not name_or_id.strip():
        raise exceptions.CommandError(f'Give the name or ID of a {kind}.')
    query = {}
    if domain is not None:
        query['domain_id'] = _identity_id(manager, 'domain', domain, None)
    find = getattr(manager.sdk_connection.identity, f'find_{kind}')
    try:
        return str(find(name_or_id, ignore_missing=False, **query).id)
    except sdk_exceptions.DuplicateResource:
        raise exceptions.CommandError(
            f'More than one {kind} is named {name_or_id!r}. Use its ID, or '
            f'--{kind}-domain.')
    except sdk_exceptions.NotFoundException:
        problem = f'No {kind} has the name or ID {name_or_id!r}.'
    except sdk_exceptions.ForbiddenException:
        # Members may not search Keystone, but their token names their own.
        token = manager.auth_ref
        own = {'project': (token.project_name, token.project_id),
               'user': (token.username, token.user_id)}.get(kind)
        if own and domain is None and name_or_id in own:
            return str(own[1])
        problem = (
            f'You may not look up the {kind} {name_or_id!r}. Use its ID.')
    # Keystone's IDs are UUIDs, or SHA-256 digests for LDAP and federation.
    digits = name_or_id.replace('-', '')
    if len(digits) in (32, 64) and set(digits) <= set('0123456789abcdef'):
        return name_or_id
    raise exceptions.CommandError(problem)


def servers_named(
    api: client.Client, name: str, **params: ty.Any,
) -> list[client.Json]:
    """The servers outside the trash that have exactly this name."""
    # Nova takes a regular expression, in its database's dialect. A dot may
    # match only one byte of a character.
    pattern = re.sub(r'[^A-Za-z0-9_-]+', '.+', name)
    return api.list_all(
        '/servers', 'servers', keep=lambda server: server['name'] == name,
        name=f'^{pattern}$', **params).items


def add_place_filters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--project', metavar='<project>',
        help='Only this project (name or ID; admin only)')
    add_domain_option(parser, 'project')
    parser.add_argument(
        '--host', metavar='<host>', type=values.not_blank,
        help='Only this compute host (admin only)')


def place_filters(manager: ty.Any, args: argparse.Namespace) -> client.Json:
    return {'host': args.host, 'project_id': None if args.project is None else
            project_id(manager, args.project, args.project_domain)}

# SPDX-License-Identifier: Apache-2.0
"""Check what a request carries, before anything acts on it."""

from collections import abc
import datetime
import re
import typing as ty

from nova.api.openstack import identity
from nova.api.validation import parameter_types
from nova.api.validation import validators
from oslo_utils import strutils
from oslo_utils import timeutils
import webob

from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import exceptions

MAX_TEXT_LENGTH = 255

SERVER_NAME: dict[str, ty.Any] = parameter_types.name

# Control characters, and what Nova's three-byte MySQL columns cannot compare.
_UNSTORABLE = re.compile('[^\x20-\x7e\xa0-\ud7ff\ue000-\uffff]')


def validate(body: ty.Any, schema: dict[str, ty.Any]) -> None:
    """Refuse a body that fails a JSON schema, in Nova's words."""
    validators._SchemaValidator(schema).validate(body)


def envelope(
    name: str, properties: dict[str, ty.Any], **keywords: ty.Any,
) -> dict[str, ty.Any]:
    """Return the schema of ``{name: {...}}``, which allows no other keys."""
    return {
        'type': 'object',
        'properties': {name: {
            'type': 'object', 'properties': properties,
            'additionalProperties': False, **keywords}},
        'required': [name],
        'additionalProperties': False,
    }


def text(name: str, value: str) -> str:
    """Return a name or an id that is safe to store and to look up."""
    if not 0 < len(value) <= MAX_TEXT_LENGTH or _UNSTORABLE.search(value):
        raise exceptions.BadRequest(
            f'{name} must be 1 to {MAX_TEXT_LENGTH} printable characters.')
    return value


def check_project_exists(context: types.Context, project_id: str) -> None:
    identity.verify_project_id(context, project_id)


def query(req: webob.Request) -> dict[str, str]:
    """Return the query string, whose names the route has allowed."""
    return {name: text(name, value) for name, value in req.GET.items()}


def check_query(req: webob.Request, allowed: abc.Collection[str]) -> None:
    """Refuse a misspelt filter or a misplaced option, never ignore it."""
    try:
        unknown = [name for name in req.GET if name not in allowed]
    except UnicodeDecodeError as error:
        raise exceptions.BadRequest(
            'The query string must be UTF-8.') from error
    if unknown:
        takes = ', '.join(sorted(allowed)) or 'none'
        if req.method in ('POST', 'PUT'):
            takes += '. Its options go in the body'
        raise exceptions.UnknownOption(
            f'Unknown query parameter {unknown[0][:64]!r}. This call takes: '
            f'{takes}.')


def check_body(req: webob.Request) -> None:
    """Refuse a body that Nova would fail on, or would drop unread."""
    try:
        body = req.body.decode().strip()
    except UnicodeDecodeError as error:
        raise exceptions.BadRequest('The body must be UTF-8.') from error
    if req.method == 'DELETE' and body not in ('', '{}', 'null'):
        raise exceptions.BadRequest('This call takes no body.')


def moment(name: str, value: str) -> datetime.datetime:
    try:
        return clock.normalize(timeutils.parse_isotime(value))
    except (ValueError, OverflowError) as error:
        raise exceptions.BadRequest(
            f'{name} must be an ISO 8601 time, such as '
            f'2030-01-31T12:00:00Z.') from error


def times(params: dict[str, str], *names: str) -> dict[str, datetime.datetime]:
    return {name: moment(name, params[name])
            for name in names if name in params}


def flag(params: dict[str, str], name: str) -> bool:
    try:
        return strutils.bool_from_string(params.get(name, False), strict=True)
    except ValueError as error:
        raise exceptions.BadRequest(
            f'{name} must be true or false.') from error

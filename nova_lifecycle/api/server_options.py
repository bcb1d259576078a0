# SPDX-License-Identifier: Apache-2.0
"""Our options on Nova's own calls, and the refusal of mistyped ones.

Nova ignores what it does not know in many actions and queries, and would go on
to do what the option was meant to prevent.
"""

from collections import abc
import copy
import difflib
import re
import typing as ty
from urllib import parse

import webob

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.api import inputs
from nova_lifecycle.api import routing
from nova_lifecycle import exceptions

_BARE_NAMES = ('mode', 'acceptloss', 'onlytrashed', 'dryrun')
_LIKENESS = 0.75
_ACTION_ROUTE = '/servers/{id}/action'


def check_request(
    req: webob.Request, body: ty.Any, schemas: abc.Mapping[str, ty.Any],
) -> None:
    """Look at any request to nova-api, before its controller does.

    :param schemas: our keys, by the actions that we extend. Nova gives those
        no arguments of its own.
    """
    route = routing.route_of(req)
    is_action = route.endswith(_ACTION_ROUTE)
    is_delete = req.method == 'DELETE' and route.endswith('/servers/{id}')
    for name, _value in parse.parse_qsl(
            req.query_string, keep_blank_values=True):
        if (_looks_ours(name) if is_action or is_delete
                else ':' in name and _has_prefix(name)):
            raise exceptions.UnknownOption(
                f'Unknown query parameter {name[:64]!r}. The lifecycle: '
                f"options go in the body of a server's action.")
    if is_delete and any(map(
        _looks_ours, re.findall(r'"([^"]*)"\s*:', req.body.decode()),
    )):
        raise exceptions.UnknownOption(
            'DELETE takes no options. lifecycle:only_trashed goes in the '
            'body of the forceDelete action.')
    if is_action and isinstance(body, dict):
        # Nova has already refused a body with any key beside the action.
        for action, options in body.items():
            _check_action(action, options, schemas)


def note_action(req: webob.Request, body: ty.Any) -> None:
    """Tell hooks, which get only the context, what is asked of a server."""
    if isinstance(body, dict) and routing.route_of(req).endswith(
            _ACTION_ROUTE):
        contexts.note_action(req.environ['nova.context'], next(iter(body)))


def find_tagged_server(req: webob.Request) -> None:
    """Nova reads tags without their server, which a hook may be hiding."""
    if req.method == 'GET' and '/servers/{server_id}/tags' in (
            routing.route_of(req)):
        servers.compute_api().get(
            copy.copy(req.environ['nova.context']),
            req.urlvars['server_id'])


def _check_action(
    action: str, options: ty.Any, schemas: abc.Mapping[str, ty.Any],
) -> None:
    known = schemas.get(action, {})
    if isinstance(options, dict):
        if given := {key: options[key] for key in known if key in options}:
            inputs.validate(given, {'properties': known})
        options = {key: options[key] for key in options if key not in known}
    if action in schemas:
        strays = filter(_looks_ours, _strings(options))
    else:
        # Deeper down, as in metadata, the prefix is the user's to use.
        strays = filter(
            _has_prefix, options if isinstance(options, dict) else ())
    for stray in strays:
        raise exceptions.UnknownOption(
            _advice(action, stray[:64], list(known)))


def _advice(action: str, stray: str, known: list[str]) -> str:
    if stray in known:
        return f'Send it as {{"{action}": {{"{stray}": VALUE}}}}.'
    names = {key.partition(':')[2]: key for key in known}
    close = difflib.get_close_matches(
        stray.lower().rpartition(':')[2], names, n=1)
    return f'Unknown option {stray!r} for {action}. ' + (
        f'Did you mean {names[close[0]]}?' if close else
        f'It takes {" and ".join(known) or "no lifecycle: options"}.')


def _strings(value: ty.Any) -> abc.Iterator[str]:
    """Yield the keys and the strings of a JSON value, at any depth."""
    left = [value]
    while left:
        value = left.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            left += [*value.values(), *value]
        elif isinstance(value, list):
            left += value


def _letters(name: str) -> str:
    return re.sub('[^a-z]', '', name[:64].lower())


def _has_prefix(name: str) -> bool:
    head = _letters(name).removeprefix('os').removeprefix('nova')[:9]
    return bool(
        difflib.get_close_matches(head, ['lifecycle'], cutoff=_LIKENESS))


def _looks_ours(name: str) -> bool:
    return _has_prefix(name) or bool(difflib.get_close_matches(
        _letters(name.rpartition(':')[2]), _BARE_NAMES, cutoff=_LIKENESS))

# SPDX-License-Identifier: Apache-2.0
"""Read and change a server's settings, and take our actions on it."""

from collections import abc
import typing as ty

import webob

from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import microversion
from nova_lifecycle.api import routing
from nova_lifecycle.api import server_lookup
from nova_lifecycle import exceptions
from nova_lifecycle.policies import servers as policies
from nova_lifecycle.runtime import feature

_PATH = '/servers/{server_id}'

_Key = ty.TypeVar('_Key', feature.Setting, feature.Action)


def _offered(
    req: webob.Request, keys: abc.Mapping[str, _Key],
) -> dict[str, _Key]:
    return {name: key for name, key in keys.items()
            if microversion.is_at_least(req, key.since)}


def routes(
    settings: abc.Mapping[str, feature.Setting],
    actions: abc.Mapping[str, feature.Action],
) -> list[routing.Route]:
    def show(
        req: webob.Request, context: types.Context, server_id: str,
    ) -> routing.Body:
        context, instance = server_lookup.find(
            context, server_id, policies.SHOW)
        return {'server': {
            'id': instance.uuid,
            **{name: setting.read(context, instance)
               for name, setting in _offered(req, settings).items()}}}

    def update(
        req: webob.Request, context: types.Context, server_id: str,
        body: routing.Body,
    ) -> routing.Body:
        inputs.validate(body, inputs.envelope('server', {
            name: setting.schema
            for name, setting in _offered(req, settings).items()
            if setting.schema}))
        cell, instance = server_lookup.find_live(
            context, server_id, policies.SHOW)
        # Every value is checked before any is written.
        for write in [
            setting.prepare(cell, instance, body['server'][name])
            for name, setting in settings.items()
            if setting.prepare and name in body['server']
        ]:
            write()
        return show(req, context, server_id)

    def act(
        req: webob.Request, context: types.Context, server_id: str,
        body: routing.Body,
    ) -> routing.Reply:
        offered = _offered(req, actions)
        if not (isinstance(body, dict) and len(body) == 1 and
                body.keys() <= offered.keys()):
            raise exceptions.BadRequest(
                f'The body must have one of these keys, and no other: '
                f'{", ".join(sorted(offered))}.')
        ((name, options),) = body.items()
        options = {} if options is None else options
        action = actions[name]
        inputs.validate({name: options}, inputs.envelope(name, action.options))
        find = (server_lookup.find if action.takes_trashed
                else server_lookup.find_live)
        return action.run(*find(context, server_id, policies.SHOW), options)

    return [
        routing.Route('GET', _PATH, show, since=(1, 4)),
        routing.Route('PUT', _PATH, update, since=(1, 4)),
        routing.Route('POST', f'{_PATH}/action', act, 202, since=(1, 4))]

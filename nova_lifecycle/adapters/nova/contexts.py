# SPDX-License-Identifier: Apache-2.0
"""Request contexts for work that no user asked for."""

import copy
import typing as ty

from nova import context as nova_context
from nova import service_auth
from oslo_context import context as oslo_context
from oslo_utils import timeutils

from nova_lifecycle.adapters import types
from nova_lifecycle import conf

AUTH_GROUP = conf.common.AUTH_GROUP.name


def admin() -> types.Context:
    """Return an admin context with no token.

    Nova uses its own credentials for Neutron, Cinder and Placement with such
    a context. Glance needs :func:`with_service_auth`.
    """
    return nova_context.get_admin_context()


def renewed(context: types.Context) -> types.Context:
    """Copy a context, with its cell, as a new request.

    Nova's action log takes each action's id and start time from its context.
    """
    context = copy.copy(context)
    context.request_id = oslo_context.generate_request_id()
    context.timestamp = timeutils.utcnow()
    return context


def auth_plugin() -> ty.Any:
    """Return the credentials of ``[lifecycle_auth]``; None if it has none."""
    conf.auth_group()  # Registers the options that are about to be read.
    return service_auth.get_service_auth_plugin(AUTH_GROUP)


def with_service_auth(context: types.Context) -> types.Context:
    """Copy a context, to call other services as ``[lifecycle_auth]``.

    The credentials do not cross RPC. Where none are configured, the context
    keeps whatever token it has.
    """
    auth = auth_plugin()
    if auth is not None:
        context = copy.copy(context)
        context.user_auth_plugin = auth
    return context


def with_service_token(
    context: types.Context, user_id: str | None,
) -> types.Context:
    """Return a context for one move, with a token that crosses RPC.

    The destination needs one to find Glance and to read an image from it.
    """
    context = acting_for(context, user_id)
    auth = auth_plugin()
    if auth is not None:
        access = auth.get_access(
            service_auth.get_service_auth_session(AUTH_GROUP))
        context.auth_token = access.auth_token
        context.user_id = user_id or access.user_id
        context.project_id = access.project_id
        context.roles = access.role_names
        context.service_catalog = nova_context.RequestContext(
            is_admin=True, overwrite=False,
            service_catalog=list(map(
                _as_middleware_gives_it, access.service_catalog.catalog)),
        ).service_catalog
    return context


def _as_middleware_gives_it(service: dict[str, ty.Any]) -> dict[str, ty.Any]:
    """Put a catalog entry in the v2 form, the only one that Nova reads."""
    regions: dict[str | None, dict[str, str | None]] = {}
    for endpoint in service.get('endpoints', ()):
        region = endpoint.get('region')
        regions.setdefault(region, {'region': region})[
            f'{endpoint["interface"]}URL'] = endpoint['url']
    return {'type': service['type'], 'name': service.get('name'),
            'endpoints': list(regions.values())}


def with_credentials(context: types.Context) -> types.Context:
    """Return a context that Glance accepts: the user's own, if any."""
    return context if context.auth_token else (
        with_service_auth(context))


def acting_for(context: types.Context, user_id: str | None) -> types.Context:
    """Copy a worker's context, so that records name who ordered the step."""
    context = renewed(context)
    context.user_id = user_id
    return context


def with_rights_of(
    user_id: str, project_id: str, roles: list[str],
) -> types.Context:
    """Return a context that is good only for checks of policy."""
    return nova_context.RequestContext(
        user_id, project_id, is_admin=False, roles=roles, overwrite=False)


def note_action(context: types.Context, action: str) -> None:
    context.lifecycle_action = action


def action_of(context: types.Context) -> str | None:
    """Return the server action that a request asks for, by Nova's name."""
    return getattr(context, 'lifecycle_action', None)

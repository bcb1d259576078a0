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

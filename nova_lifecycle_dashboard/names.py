# SPDX-License-Identifier: Apache-2.0
"""Names for the ids in a reply, in one call however many rows there are."""

import logging

from django import http
from openstack_dashboard.api import keystone
from openstack_dashboard import policy

from nova_lifecycle_dashboard import api

LOG = logging.getLogger(__name__)


@api.once_a_request
def known(request: http.HttpRequest, kind: str) -> dict[str, str]:
    if not policy.check((('identity', f'identity:list_{kind}'),), request):
        return {}
    try:
        found = (keystone.user_list(request) if kind == 'users'
                 else keystone.tenant_list(request)[0])
    except Exception as error:  # The page can do with ids.
        LOG.warning('Could not list the %s: %s', kind, error)
        return {}
    return {each.id: each.name for each in found}


def user(request: http.HttpRequest, user_id: str | None) -> str | None:
    """The name if this user may read it, or else the id."""
    found = known(request, 'users')
    if user_id == request.user.id:
        return str(request.user.username)
    return user_id and found.get(user_id, user_id)


def project(request: http.HttpRequest, project_id: str | None) -> str | None:
    found = known(request, 'projects')
    if project_id == request.user.project_id:
        return str(request.user.project_name)
    return project_id and found.get(project_id, project_id)


def user_id(request: http.HttpRequest, name_or_id: str) -> str:
    if name_or_id == request.user.username:
        return str(request.user.id)
    ids = {name: key for key, name in known(request, 'users').items()}
    return ids.get(name_or_id, name_or_id)

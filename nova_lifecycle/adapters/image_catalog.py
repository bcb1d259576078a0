# SPDX-License-Identifier: Apache-2.0
"""Every image in Glance, read with the plugin's own credentials."""

from collections import abc
import typing as ty

from keystoneauth1 import exceptions as ksa_exceptions
from nova.image import glance
from nova.objects import fields
from nova import service_auth

from nova_lifecycle.adapters.nova import contexts

CONFIG_DRIVE_VALUES: tuple[str, ...] = fields.ConfigDrivePolicy.ALL

_PAGE_SIZE = 1000
_TIMEOUT_SECONDS = 60


class Unavailable(Exception):
    """Glance can't be read in full; the message says why."""


class NoCredentials(Exception):
    """nova.conf gives the plugin no user."""


def all_images() -> abc.Iterator[dict[str, ty.Any]]:
    """Yield the images of every project, hidden ones too."""
    group = f'[{contexts.AUTH_GROUP}]'
    try:
        context = contexts.with_service_auth(contexts.admin())
        auth = context.user_auth_plugin
        if auth is None:
            raise NoCredentials(f'nova.conf has no credentials in {group}')
        session = service_auth.get_service_auth_session('glance')
        # Glance answers anyone, with only the images that they may see.
        if 'admin' not in auth.get_access(session).role_names:
            raise Unavailable(f'the user in {group} lacks the admin role')
        endpoint = next(glance.get_api_servers(context))
        if not endpoint:
            raise Unavailable('the service catalog has no image endpoint')
        for hidden in ('false', 'true'):
            # Without "all", others' community images are left out.
            yield from _pages(
                session, auth, f'{endpoint.rstrip("/")}/v2/images',
                {'visibility': 'all', 'os_hidden': hidden})
    except (ksa_exceptions.ClientException, ValueError) as error:
        raise Unavailable(str(error)) from error


def _pages(
    session: ty.Any, auth: ty.Any, url: str, filters: dict[str, str],
) -> abc.Iterator[dict[str, ty.Any]]:
    query = {**filters, 'limit': _PAGE_SIZE}
    while True:
        page = session.get(
            url, auth=auth, params=query,
            timeout=session.timeout or _TIMEOUT_SECONDS).json()
        yield from page['images']
        if not page.get('next') or not page['images']:
            return
        query['marker'] = page['images'][-1]['id']

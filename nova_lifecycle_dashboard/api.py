# SPDX-License-Identifier: Apache-2.0
"""The REST API, with the user's token, and what the cloud has switched on."""

from collections import abc
import functools
import hashlib
import logging
import time
import types
import typing as ty
from urllib import parse

from django.conf import settings
from django.core import cache
from django import http
from keystoneauth1 import adapter
from keystoneauth1 import exceptions as keystoneauth
from keystoneauth1 import session
from keystoneauth1 import token_endpoint
from openstack_auth import utils
from openstack_dashboard.api import base
from osc_lib import exceptions

from nova_lifecycle.osc import client as rest
from nova_lifecycle.osc import plugin

LOG = logging.getLogger(__name__)

#: What a call raises if it is refused, or gets no answer.
FAILURES = (exceptions.CommandError, keystoneauth.ClientException)

#: Seconds to wait for a reply, and for one that a page can do without.
TIMEOUT, SHORT_TIMEOUT = 60, 5
#: Up to this many selected rows, a dialog asks about each.
FEW = 20
#: Seconds for which the menu trusts what it last heard.
MENU_MAX_AGE = 60

_Function = ty.TypeVar('_Function', bound=abc.Callable[..., ty.Any])


class Item(types.SimpleNamespace):
    """An object of a reply, with its keys as attributes, as tables need."""


def once_a_request(function: _Function) -> _Function:
    """Keep results on the request, which is the first argument.

    Horizon's ``memoized`` has 25 places for all requests, so under load it
    would repeat a call for each row.
    """
    @functools.wraps(function)
    def wrapper(request: http.HttpRequest, *args: abc.Hashable) -> ty.Any:
        results = vars(request).setdefault('_lifecycle_results', {})
        if (function, args) not in results:
            results[function, args] = function(request, *args)
        return results[function, args]

    return ty.cast(_Function, wrapper)


def _endpoint(request: http.HttpRequest) -> str | None:
    if not base.is_service_enabled(request, 'compute'):
        return None
    return str(base.url_for(request, 'compute'))


@once_a_request
def _connect(request: http.HttpRequest) -> rest.Client:
    endpoint = _endpoint(request)
    if endpoint is None:
        raise keystoneauth.EndpointNotFound()
    connection = session.Session(
        auth=token_endpoint.Token(endpoint, request.user.token.id),
        original_ip=utils.get_client_ip(request), timeout=TIMEOUT,
        verify=not settings.OPENSTACK_SSL_NO_VERIFY and (
            settings.OPENSTACK_SSL_CACERT or True))
    return rest.Client(
        adapter.Adapter(connection, endpoint_override=endpoint),
        plugin.DEFAULT_API_VERSION)


@once_a_request
def _discover(request: http.HttpRequest) -> rest.Client | Exception:
    """A failure is kept too, so that a page waits for it once."""
    request.lifecycle_was_asked = True
    try:
        connection = _connect(request)
        connection.discover(SHORT_TIMEOUT)
    except FAILURES as error:
        LOG.warning('Could not ask for nova-lifecycle: %s', error)
        return error
    return connection


def client(request: http.HttpRequest) -> rest.Client:
    """A client at the highest version that both sides have.

    :raises FAILURES: if the cloud is away, or lacks the plugin.
    """
    found = _discover(request)
    if isinstance(found, Exception):
        raise found
    found.require_plugin()
    return found


def server_path(server_id: str, *rest_of_path: str) -> str:
    """The path of a server in Nova's own API."""
    return '/'.join(
        ['/servers', parse.quote(server_id, safe=''), *rest_of_path])


def _offer(request: http.HttpRequest) -> dict[str, rest.Version] | None:
    """The features that are on, with the version; None if nobody says."""
    found = _discover(request)
    if isinstance(found, keystoneauth.EndpointNotFound):
        return {}
    if isinstance(found, Exception):
        return None
    if found.features is None:
        return {}
    names = [name for name, is_on in found.features.items() if is_on]
    return dict.fromkeys(['', *names], found.version)


def _includes(
    offer: dict[str, rest.Version], feature: str, version: rest.Version,
) -> bool:
    return feature in offer and offer[feature] >= version


def has(
    request: http.HttpRequest, feature: str = '',
    version: rest.Version = rest.FIRST,
) -> bool:
    """Whether the cloud says now that it has a feature, or else the plugin."""
    return _includes(_offer(request) or {}, feature, version)


def lacks(
    request: http.HttpRequest, feature: str = '',
    version: rest.Version = rest.FIRST,
) -> bool:
    """Whether it says that it has not. If it is away, neither is true."""
    offer = _offer(request)
    return offer is not None and not _includes(offer, feature, version)


def in_menu(
    request: http.HttpRequest, feature: str = '',
    version: rest.Version = rest.FIRST,
) -> bool:
    """As ``not lacks``, from a cache: the menu is on every page."""
    key = 'lifecycle-' + hashlib.sha256(
        str(_endpoint(request)).encode()).hexdigest()
    asked_at, offer = cache.cache.get(key, (0, None))
    if hasattr(request, 'lifecycle_was_asked') or (
            time.time() - asked_at > MENU_MAX_AGE):
        heard = _offer(request)
        offer = offer if heard is None else heard
        cache.cache.set(key, (time.time(), offer), timeout=None)
    return offer is None or _includes(offer, feature, version)

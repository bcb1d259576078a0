# SPDX-License-Identifier: Apache-2.0
"""A small REST client for the lifecycle API under the compute endpoint."""

import dataclasses
import functools
import typing as ty
from urllib import parse

from osc_lib import exceptions

VERSION_HEADER = 'OpenStack-Nova-Lifecycle-API-Version'
ROOT = '/os-lifecycle'

Json = dict[str, ty.Any]


class ApiError(exceptions.CommandError):
    """An error reply, worded for the person at the terminal."""

    def __init__(self, response: ty.Any) -> None:
        self.status_code: int = response.status_code
        self.reason = _reason(response)
        detail = f'HTTP {self.status_code}'
        request_id = response.headers.get('X-OpenStack-Request-Id')
        if request_id:
            detail += f', {request_id}'
        super().__init__(f'{self.reason} ({detail})')


class NotFound(ApiError):
    """A 404."""


def _reason(response: ty.Any) -> str:
    # Nova and Keystone wrap an error in one key that names its kind. A
    # proxy's HTML page is of no use on a terminal.
    try:
        (error,) = response.json().values()
        return str(error['message']).strip()
    except (ValueError, AttributeError, KeyError, TypeError):
        return response.reason or 'The request failed'


def path(*segments: str) -> str:
    """The path of one of our resources; a segment stays one segment."""
    for segment in segments:
        # Quoting leaves these alone, and they would name another resource.
        if segment in ('', '.', '..'):
            raise exceptions.CommandError(
                f'{segment!r} is not a valid name or ID.')
    return '/'.join([ROOT, *(parse.quote(s, safe='') for s in segments)])


@dataclasses.dataclass
class Listing:
    """The items of every page, and the cells that did not answer."""

    items: list[Json] = dataclasses.field(default_factory=list)
    unavailable_cells: set[str] = dataclasses.field(default_factory=set)


class Client:
    """Sends our microversion, and raises ApiError on an error reply.

    :param adapter: a keystoneauth adapter for the compute service
    """

    def __init__(self, adapter: ty.Any, version: str = '1.0') -> None:
        self._adapter = adapter
        self._version = version

    def request(
        self,
        method: str,
        url: str,
        body: Json | None = None,
        params: Json | None = None,
    ) -> Json:
        """Make one call. A reply with no body gives an empty dict.

        :param url: relative to the compute endpoint; see :func:`path`
        :param params: the query; None and False values are left out
        """
        query = {
            key: 'true' if value is True else value
            for key, value in (params or {}).items()
            if value is not None and value is not False
        }
        response = self._send(
            method, url, self._version, json=body, params=query)
        if not response.content:
            return {}
        try:
            reply = response.json()
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            raise exceptions.CommandError(
                f'The reply to {method} {response.url} is not a JSON object. '
                'Check the compute endpoint, and any proxy in front of it.')
        return reply

    def _send(
        self, method: str, url: str, version: str, **options: ty.Any,
    ) -> ty.Any:
        response = self._adapter.request(
            url, method, raise_exc=False, **options,
            headers={VERSION_HEADER: version, 'Accept': 'application/json'})
        if response.status_code == 404:
            raise NotFound(response)
        if response.status_code >= 400:
            raise ApiError(response)
        return response

    def metrics(self) -> str:
        return self._send('GET', f'{ROOT}/metrics', '1.2').text

    def get(self, url: str, **params: ty.Any) -> Json:
        return self.request('GET', url, params=params)

    def post(self, url: str, body: Json | None = None) -> Json:
        return self.request('POST', url, body)

    def put(self, url: str, body: Json) -> Json:
        return self.request('PUT', url, body)

    def delete(self, url: str) -> Json:
        return self.request('DELETE', url)

    def server_action(
        self, server_id: str, action: str, value: Json | None = None,
    ) -> None:
        """Call one of Nova's own server actions."""
        server = parse.quote(server_id, safe='')
        self.post(f'/servers/{server}/action', {action: value})

    @functools.cached_property
    def features(self) -> dict[str, bool] | None:
        """Which features are on, or None on a cloud without the plugin."""
        try:
            return dict(self.get(ROOT).get('features', {}))
        except NotFound:
            return None

    def has_feature(self, feature: str) -> bool:
        return bool(self.features and self.features.get(feature))

    def require_plugin(self) -> None:
        if self.features is None:
            raise exceptions.CommandError(
                'This cloud does not run nova-lifecycle: its compute API has '
                f'no {ROOT}. Ask its operator to install and enable it.')

    def list_all(
        self,
        url: str,
        key: str,
        limit: int | None = None,
        marker: str | None = None,
        **params: ty.Any,
    ) -> Listing:
        """Read a collection page by page, up to ``limit`` items in all."""
        listing = Listing()
        seen_markers = {marker}
        while True:
            wanted = None if limit is None else limit - len(listing.items)
            page = self.get(url, limit=wanted, marker=marker, **params)
            listing.items.extend(page[key][:wanted])
            listing.unavailable_cells.update(page.get('unavailable_cells', ()))
            marker = _next_marker(page.get(f'{key}_links', []))
            if marker is None or len(listing.items) == limit:
                return listing
            if marker in seen_markers:
                raise exceptions.CommandError(
                    f'The pages of {url} go round in a circle at {marker}.')
            seen_markers.add(marker)


def _next_marker(links: list[Json]) -> str | None:
    # Only the marker is taken: behind a proxy the link may name a host that
    # we can't reach, or one that should not see our token.
    for link in links:
        if link.get('rel') == 'next':
            query = parse.parse_qs(parse.urlsplit(link['href']).query)
            return query['marker'][0]
    return None

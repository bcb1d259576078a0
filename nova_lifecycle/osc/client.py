# SPDX-License-Identifier: Apache-2.0
"""A small REST client for the lifecycle API under the compute endpoint."""

from collections import abc
import contextlib
import copy
import dataclasses
import datetime
import email.utils
import functools
import re
import typing as ty
from urllib import parse

from osc_lib import exceptions

VERSION_HEADER = 'OpenStack-Nova-Lifecycle-API-Version'
ROOT = '/os-lifecycle'

Json = dict[str, ty.Any]
Version = tuple[int, int]

FIRST: Version = (1, 0)
#: Released attachments, options of restore, events, and more for members.
V1_3: Version = (1, 3)
#: Protection, undo of a rebuild, and schedules.
V1_4: Version = (1, 4)
#: Fencing, recovery, drains and survival.
V1_5: Version = (1, 5)
#: Deleted projects, and transfers.
V1_6: Version = (1, 6)
#: What a stop would do.
V1_7: Version = (1, 7)


class ApiError(exceptions.CommandError):
    """An error reply, worded for the person at the terminal."""

    def __init__(self, response: ty.Any) -> None:
        self.status_code: int = response.status_code
        self.reason = _reason(response)
        #: Such as ``lifecycle.held``; None for a refusal of Nova's own.
        self.error_code = _fault(response).get('error_code')
        detail = f'HTTP {self.status_code}'
        request_id = response.headers.get('X-OpenStack-Request-Id')
        if request_id:
            detail += f', {request_id}'
        super().__init__(f'{self.reason} ({detail})')


class NotFound(ApiError):
    """A 404."""


def _fault(response: ty.Any) -> Json:
    # Nova and Keystone wrap an error in one key that names its kind. A
    # proxy's HTML page is of no use on a terminal.
    try:
        (error,) = response.json().values()
    except (ValueError, AttributeError):
        return {}
    return error if isinstance(error, dict) else {}


def _reason(response: ty.Any) -> str:
    fault = _fault(response)
    if 'message' in fault:
        return str(fault['message']).strip()
    return response.reason or 'The request failed'


def _parse_version(text: str) -> Version:
    match = re.fullmatch(r'([0-9]{1,9})\.([0-9]{1,9})', text)
    if not match:
        raise exceptions.CommandError(
            f'{text!r} is not a nova-lifecycle API version. Give '
            '--os-lifecycle-api-version as MAJOR.MINOR, such as 1.3.')
    return int(match[1]), int(match[2])


def _text(version: Version) -> str:
    return f'{version[0]}.{version[1]}'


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
    :param version: the highest to use; an older cloud gets its own highest
    """

    def __init__(self, adapter: ty.Any, version: str = '1.0') -> None:
        self._adapter = adapter
        self._ceiling = _parse_version(version)
        # Known once the cloud has been asked for its features.
        self._cloud_version = FIRST
        self._options: Json = {}
        self._clock_offset = datetime.timedelta()

    def impatient(self, seconds: float) -> 'Client':
        """A client for extras: it waits this long, and never tries again."""
        other = copy.copy(self)
        other._options = {
            'timeout': seconds, 'connect_retries': 0, 'status_code_retries': 0}
        return other

    def capped(self, version: Version) -> 'Client':
        """A client that uses no version above this one."""
        other = copy.copy(self)
        other._ceiling = min(self._ceiling, version)
        return other

    @property
    def version(self) -> Version:
        """What it sends: 1.0 until the cloud has been asked for features."""
        return min(self._ceiling, self._cloud_version)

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
            method, url, _text(self.version), json=body, params=query)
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
            url, method, raise_exc=False, **self._options, **options,
            headers={VERSION_HEADER: version, 'Accept': 'application/json'})
        with contextlib.suppress(ValueError, TypeError):
            sent = email.utils.parsedate_to_datetime(
                response.headers.get('Date'))
            self._clock_offset = sent - datetime.datetime.now(datetime.UTC)
        if response.status_code == 404:
            raise NotFound(response)
        if response.status_code >= 400:
            raise ApiError(response)
        return response

    def cloud_time(self) -> datetime.datetime:
        """The time by the clock of the last reply; up to a second slow."""
        return datetime.datetime.now(datetime.UTC) + self._clock_offset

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
            reply = self.get(ROOT)
        except NotFound:
            return None
        self._cloud_version = _parse_version(
            reply.get('version', {}).get('max_version', '1.0'))
        return dict(reply.get('features', {}))

    def discover(self, seconds: float) -> None:
        """Ask for the features now, and wait no longer than this."""
        quick = self.impatient(seconds)
        self.features = quick.features
        self._cloud_version = quick._cloud_version

    def has_feature(self, feature: str) -> bool:
        return bool(self.features and self.features.get(feature))

    def require_plugin(self) -> None:
        if self.features is None:
            raise exceptions.CommandError(
                'This cloud does not run nova-lifecycle: its compute API has '
                f'no {ROOT}. Ask its operator to install and enable it.')

    def supports(self, version: Version) -> bool:
        return self.features is not None and self.version >= version

    def require(self, version: Version, what: str) -> None:
        if not self.supports(version):
            raise exceptions.CommandError(self._needs(version, what))

    @contextlib.contextmanager
    def members_need(self, version: Version, what: str) -> abc.Iterator[None]:
        """Explain a 403 for what was an administrator's before a version."""
        try:
            yield
        except ApiError as error:
            if error.status_code != 403 or self.supports(version):
                raise
            raise exceptions.CommandError(
                f'{error} For a member, {self._needs(version, what)}')

    def _needs(self, version: Version, what: str) -> str:
        needs = f'{what} needs nova-lifecycle API {_text(version)}'
        if self._cloud_version < version:
            return (f'{needs}, and this cloud has '
                    f'{_text(self._cloud_version)}. Ask its operator to '
                    'upgrade.')
        return (f'{needs}, and --os-lifecycle-api-version is '
                f'{_text(self._ceiling)}. Raise it, or leave it out.')

    def list_all(
        self,
        url: str,
        key: str,
        limit: int | None = None,
        marker: str | None = None,
        keep: abc.Callable[[Json], bool] | None = None,
        **params: ty.Any,
    ) -> Listing:
        """Read a collection page by page, up to ``limit`` items in all.

        :param keep: a filter that the API lacks; only what it keeps counts
        """
        listing = Listing()
        seen_markers = {marker}
        while True:
            wanted = None if limit is None else limit - len(listing.items)
            page = self.get(
                url, limit=None if keep else wanted, marker=marker, **params)
            listing.items.extend(list(filter(keep, page[key]))[:wanted])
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

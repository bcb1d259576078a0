# SPDX-License-Identifier: Apache-2.0
"""Reach the services beside Nova by openstacksdk, as ``[lifecycle_auth]``.

Lists are read as plain dictionaries. The SDK's own objects cost a millisecond
each, and an image's owner can name a property so that making one fails.
"""

import atexit
from collections import abc
import contextlib
import dataclasses
import functools
import typing as ty
from urllib import parse

from keystoneauth1 import adapter as ks_adapter
from keystoneauth1 import exceptions as ks_exceptions
from nova import utils as nova_utils
from openstack import connection
from openstack import exceptions as sdk_exceptions

from nova_lifecycle.adapters import keystone
from nova_lifecycle import conf
from nova_lifecycle import exceptions

Json: ty.TypeAlias = dict[str, ty.Any]

#: How far back a list goes when the item that marks its place is deleted.
MARKERS_TRIED = 5

# The SDK's version of each, and the path of that if the catalog leaves it out.
_VERSIONS = {
    'block-storage': ('3', ''), 'network': ('2', '/v2.0'),
    'image': ('2', '/v2'), 'orchestration': ('1', ''),
    'load-balancer': ('2', '/v2')}
# Ocata's, the first to name the project of a backup.
_CINDER_MICROVERSION = '3.18'


class Unread(exceptions.Unavailable):
    """A service gave no usable answer, which never means "nothing there"."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Absent(Unread):
    """The catalog has no such service."""


class Refused(Exception):
    """A service has answered no to a change."""


@dataclasses.dataclass(frozen=True)
class Collection:
    service: str
    #: The SDK's class, which knows the path and the keys of a reply.
    resource: ty.Any
    #: Added to the path of a list.
    suffix: str = ''
    #: Together, these queries list the items of every project.
    queries: tuple[Json, ...] = ({},)
    #: The query parameter that picks one project's.
    owner_filter: str = 'project_id'
    paged: bool = True


def _next_marker(body: Json, key: str) -> str | None:
    """Take the marker alone: a link may name a host behind a proxy."""
    link = body.get('next') or next((
        each['href'] for name in (f'{key}_links', 'links')
        for each in body.get(name, ()) if each['rel'] == 'next'), None)
    return link and parse.parse_qs(parse.urlsplit(link).query)['marker'][-1]


class Services:
    """Connections for one scan, request or pass. Methods raise `Unread`."""

    def __init__(
        self, after_page: abc.Callable[[], object] = lambda: None,
    ) -> None:
        self._after_page = after_page
        self._proxies: dict[str, ty.Any] = {}
        # One time-out of a service is enough.
        self._outages: dict[str, Unread] = {}

    @functools.cached_property
    def _session(self) -> ty.Any:
        return keystone.new_session()

    @contextlib.contextmanager
    def _asking(self, service: str) -> abc.Iterator[None]:
        if service in self._outages:
            raise self._outages[service]
        try:
            yield
        except sdk_exceptions.HttpException as error:
            raise Unread(
                f'The {service} service answered HTTP {error.status_code}.',
                error.status_code) from error
        except (ks_exceptions.ClientException,
                sdk_exceptions.SDKException) as error:
            self._outages[service] = Unread(
                f'The {service} service did not answer: {str(error)[:300]}')
            raise self._outages[service] from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Unread(
                f"The {service} service's reply is not a list.") from error

    def _endpoint(self, service: str) -> str:
        session, options = self._session, conf.CONF
        token = session.auth.get_access(session)
        # Others are answered too, with only what their own project may see.
        if token.role_names and 'admin' not in token.role_names:
            raise Unread(
                f'The {service} service lists every project only to an '
                f'administrator. Give the user of [lifecycle_auth] that role.')
        if service in ('network', 'image'):
            adapter = nova_utils.get_ksa_adapter(
                service, ksa_auth=session.auth, ksa_session=session)
        elif service == 'block-storage':
            # [cinder] has options of its own in place of keystoneauth's.
            kind, name, interface = options.cinder.catalog_info.split(':')
            adapter = ks_adapter.Adapter(
                session, service_type=kind, service_name=name or None,
                interface=interface, region_name=options.cinder.os_region_name)
        else:
            adapter = ks_adapter.Adapter(
                session, service_type=service,
                interface=options.neutron.valid_interfaces,
                region_name=options.neutron.region_name)
        try:
            return str(adapter.get_endpoint())
        except ks_exceptions.CatalogException as error:
            if token.service_catalog.get_endpoints_data(
                    service_type=service, region_name=adapter.region_name,
            ).get(service):
                raise Unread(
                    f'The catalog has no endpoint of the {service} service '
                    f'with the name and interface that nova.conf asks for.',
                ) from error
            raise Absent(f'The cloud has no {service} service.') from error

    def _proxy(self, service: str) -> ty.Any:
        if service not in self._proxies:
            version, path = _VERSIONS[service]
            name = service.replace('-', '_')
            url = self._endpoint(service).rstrip('/').removesuffix(path) + path
            # Given both of these, the SDK spends no calls on discovery.
            options: Json = {f'{name}_endpoint_override': url,
                             f'{name}_api_version': version}
            cloud = connection.Connection(session=self._session, **options)
            # Nova 33's SDK would keep each one until the process ends.
            atexit.unregister(cloud.close)
            proxy = self._proxies[service] = getattr(cloud, name)
            if service == 'block-storage':
                proxy.default_microversion = _CINDER_MICROVERSION
        return self._proxies[service]

    def get(self, service: str, path: str, **query: ty.Any) -> Json:
        with self._asking(service):
            response = self._proxy(service).get(
                path, params=query, log=False, connect_retries=0)
            sdk_exceptions.raise_from_response(response)
            return dict(response.json())

    def show(self, collection: Collection, item_id: str) -> Json | None:
        resource = collection.resource
        try:
            body = self.get(collection.service, (
                f'{resource.base_path}/{parse.quote(item_id, safe="")}'))
        except Unread as error:
            if error.status == 404:
                return None
            raise
        with self._asking(collection.service):
            return body[resource.resource_key] if (
                resource.resource_key) else body

    def list(
        self, collection: Collection, length: int | None = None,
        **filters: ty.Any,
    ) -> abc.Iterator[Json]:
        """Yield every item. It may repeat one, but never leaves one out."""
        for query in collection.queries:
            if collection.paged:
                query = {**query, 'limit': (
                    length or conf.CONF.lifecycle.orphan_page_length)}
            yield from self._pages(collection, {**query, **filters})

    def _pages(
        self, collection: Collection, query: Json,
    ) -> abc.Iterator[Json]:
        service, key = collection.service, collection.resource.resources_key
        markers: list[str | None] = [None]
        used: set[str | None] = set()
        while True:
            body = self._page(collection, query, markers)
            used.add(markers[-1])
            with self._asking(service):
                items = [dict(each) for each in body[key]]
                # A service may cap the limit, so a short page is not the end.
                marker = _next_marker(body, key)
                markers = [each.get('id') for each in items[-MARKERS_TRIED:]
                           if each.get('id') != marker]
            yield from items
            self._after_page()
            if marker is None:
                return
            if marker in used:
                raise Unread(
                    f'The pages of the {service} service go round in a '
                    f'circle at {marker}.')
            markers.append(marker)

    def _page(
        self, collection: Collection, query: Json,
        markers: abc.MutableSequence[str | None],
    ) -> Json:
        """Read from the last of the markers that the service still knows."""
        while True:
            try:
                return self.get(
                    collection.service,
                    collection.resource.base_path + collection.suffix,
                    marker=markers[-1], **query)
            except Unread as error:
                if error.status not in (400, 404) or len(markers) == 1:
                    raise
                markers.pop()

    @contextlib.contextmanager
    def changing(self, service: str) -> abc.Iterator[ty.Any]:
        """Give the SDK's proxy. A refusal of the service raises `Refused`."""
        with self._asking(service):
            try:
                yield self._proxy(service)
            except sdk_exceptions.HttpException as error:
                if error.status_code not in (400, 403, 404, 409):
                    raise
                raise Refused(
                    f'The {service} service refused: '
                    f'{str(error.details)[:300].rstrip(".")}.') from error

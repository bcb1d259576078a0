# SPDX-License-Identifier: Apache-2.0
"""List what a project has in other services, and a user's key pairs."""

from collections import abc
import dataclasses
import typing as ty

from keystoneauth1 import adapter as ks_adapter
from keystoneauth1 import exceptions as ks_exceptions
from nova import objects
from nova import utils as nova_utils

from nova_lifecycle.adapters import keystone
from nova_lifecycle.adapters import types
from nova_lifecycle import conf

#: The most items of one kind that are listed.
LIMIT = 500

Json: ty.TypeAlias = dict[str, ty.Any]


@dataclasses.dataclass(frozen=True)
class _Listing:
    path: str
    key: str
    fields: tuple[str, ...]
    owner_filter: str = 'project_id'
    queries: tuple[Json, ...] = ({},)


_SERVICES = {
    'block-storage': {
        'volumes': _Listing(
            '/volumes/detail', 'volumes', ('name', 'size', 'status'),
            queries=({'all_tenants': 'true'},)),
    },
    'network': {
        'ports': _Listing('/ports', 'ports', ('name', 'device_id')),
        'floating_ips': _Listing(
            '/floatingips', 'floatingips', ('floating_ip_address', 'port_id')),
        'networks': _Listing('/networks', 'networks', ('name', 'shared')),
    },
    'image': {
        'images': _Listing(
            '/images', 'images', ('name', 'size', 'visibility'), 'owner',
            tuple({'visibility': 'all', 'os_hidden': hidden}
                  for hidden in ('false', 'true'))),
    },
}


def _checked(items: list[Json], more: bool = False) -> Json:
    return {'status': 'checked', 'items': items[:LIMIT],
            'truncated': more or len(items) > LIMIT}


def not_checked(reason: str) -> Json:
    return {'status': 'not_checked', 'reason': reason}


def of_user(context: types.Context, user_id: str) -> dict[str, Json]:
    return {'key_pairs': _checked([
        {'name': key.name, 'fingerprint': key.fingerprint}
        for key in objects.KeyPairList.get_by_user(
            context, user_id, limit=LIMIT + 1)])}


def of_project(project_id: str) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for service, listings in _SERVICES.items():
        try:
            adapter = _adapter(service)
            for name, listing in listings.items():
                found[name] = _list(adapter, listing, project_id)
        except ks_exceptions.ClientException as error:
            reason = (
                f'The cloud has no {service} service.'
                if isinstance(error, ks_exceptions.CatalogException) else
                f'The {service} service did not answer: {str(error)[:300]}')
            for name in listings:
                found.setdefault(name, not_checked(reason))
    return found


def _adapter(service: str) -> ty.Any:
    session = keystone.new_session()
    if service == 'block-storage':
        # [cinder] has options of its own in place of keystoneauth's.
        service_type, name, interface = (
            conf.CONF.cinder.catalog_info.split(':'))
        return ks_adapter.Adapter(
            session, service_type=service_type, service_name=name or None,
            interface=interface, region_name=conf.CONF.cinder.os_region_name,
            raise_exc=False)
    adapter = nova_utils.get_ksa_adapter(
        service, ksa_auth=session.auth, ksa_session=session)
    # Neither service is registered with its version, as a rule.
    version = {'network': '/v2.0', 'image': '/v2'}[service]
    adapter.endpoint_override = (
        (adapter.get_endpoint() or '').rstrip('/').removesuffix(version) +
        version)
    return adapter


def _list(adapter: ty.Any, listing: _Listing, project_id: str) -> Json:
    items: list[Json] = []
    more = False
    for query in listing.queries:
        response = adapter.get(listing.path, log=False, params={
            **query, listing.owner_filter: project_id, 'limit': LIMIT + 1})
        if response.status_code != 200:
            return not_checked(
                f'The {adapter.service_type} service answered HTTP '
                f'{response.status_code}.')
        try:
            body = response.json()
            items += [
                {name: item.get(name) for name in ('id', *listing.fields)}
                for item in body[listing.key]]
            more = more or _has_next_page(body, listing.key)
        except (ValueError, KeyError, TypeError, AttributeError):
            return not_checked(
                f"The {adapter.service_type} service's reply is not a list.")
    return _checked(items, more)


def _has_next_page(body: abc.Mapping[str, ty.Any], key: str) -> bool:
    return bool(body.get('next')) or any(
        link['rel'] == 'next' for link in body.get(f'{key}_links', ()))

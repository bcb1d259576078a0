# SPDX-License-Identifier: Apache-2.0
"""Sort stored request specs by what they ask of a host.

Thousands of servers share a few hundred demands, and only those become Nova's
objects.
"""

from collections import abc
import dataclasses
import functools
import json
import typing as ty

from nova.network import model as network_model
from nova import objects
from nova.virt import hardware

from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle import conf

#: A request spec, as the database has it.
Stored: ty.TypeAlias = dict[str, ty.Any]

#: In a network cache, the signs of a port that asks something of Placement.
SPECIAL_PORTS = ('"allocation"', f'"{network_model.VNIC_TYPE_REMOTE_MANAGED}"')

_DATA = 'nova_object.data'
_FLAVOR = ('flavorid', 'name', 'vcpus', 'memory_mb', 'root_gb', 'ephemeral_gb',
           'swap', 'extra_specs')
_HOST_HINTS = ('build_near_host_ip', 'cidr', 'query')
_NAMES = ('instance_uuid', 'request_id', 'requester_id')


@dataclasses.dataclass(eq=False)
class Demand:
    """A flavor, an image and devices. Equal ones are the same object."""

    stored: Stored
    volume_backed: bool
    #: What sets its NUMA and PCI requests apart from others.
    hardware: str
    #: The ports of one such server, if they matter.
    ports: network_model.NetworkInfo
    has_special_port: bool

    def new_spec(self) -> ty.Any:
        """Return it as a job would ask, but for groups, zone and networks."""
        spec = objects.RequestSpec.obj_from_primitive(self.stored)
        spec.reset_forced_destinations()
        spec.instance_group = spec.requested_destination = None
        spec.requested_resources = []
        spec.request_level_params = objects.RequestLevelParams()
        spec.is_bfv = self.volume_backed
        spec.scheduler_hints = _host_hints(self.stored[_DATA])
        for name in ('numa_topology', 'pci_requests'):
            if name not in spec:
                setattr(spec, name, None)
        _add_ports(spec, self.ports)
        spec.requested_networks = objects.NetworkRequestList(objects=[])
        return spec

    @functools.cached_property
    def _flavor(self) -> dict[str, ty.Any]:
        return _data(self.stored[_DATA]['flavor'])

    @property
    def swap_mb(self) -> int:
        return self._flavor.get('swap') or 0

    def priority(self, current: abc.Mapping[str, str]) -> str | None:
        return current.get(self._flavor['flavorid']) or (
            self._flavor.get('extra_specs') or {}).get(evacuate.PRIORITY)

    @functools.cached_property
    def has_vtpm(self) -> bool:
        spec = self.new_spec()
        return bool(hardware.get_vtpm_constraint(spec.flavor, spec.image))


@dataclasses.dataclass(eq=False)
class Route:
    """The subnets of a server's ports. Equal ones are the same object."""

    ports: network_model.NetworkInfo

    def new_spec(self) -> ty.Any:
        spec = objects.RequestSpec(requested_destination=None)
        _add_ports(spec, self.ports)
        return spec


class Request(ty.NamedTuple):
    demand: Demand
    zone: str | None
    #: None unless the scheduler keeps servers on their network segments.
    route: Route | None
    #: The servers in its ``same_host`` and ``different_host`` hints.
    near: abc.Sequence[str]
    apart_from: abc.Sequence[str]


def _add_ports(spec: ty.Any, ports: network_model.NetworkInfo) -> None:
    spec.ensure_network_information(objects.Instance(
        info_cache=objects.InstanceInfoCache(network_info=ports)))


def _data(primitive: Stored | None) -> dict[str, ty.Any]:
    return primitive[_DATA] if primitive else {}


def _plain(value: ty.Any) -> ty.Any:
    """Strip objects of their wrapping, and of what only names them."""
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {name: _plain(each) for name, each
                in value.get(_DATA, value).items() if name not in _NAMES}
    return value


def _host_hints(data: dict[str, ty.Any]) -> dict[str, list[str]]:
    hints = data.get('scheduler_hints') or {}
    return {name: hints[name] for name in _HOST_HINTS if name in hints}


def _routed() -> bool:
    return conf.CONF.scheduler.query_placement_for_routed_network_aggregates


def needs_ports(stored: Stored) -> bool:
    """Whether the networks of its ports decide where it may go."""
    return bool(stored[_DATA].get('numa_topology')) or _routed()


class Reader:

    def __init__(self) -> None:
        self._demands: dict[str, Demand] = {}
        self._routes: dict[abc.Hashable, Route] = {}
        self._isolated = conf.CONF.filter_scheduler.isolated_images
        self._routed = _routed()

    def read(
        self, stored: Stored, volume_backed: bool, network_cache: str | None,
    ) -> Request:
        data = stored[_DATA]
        ports = network_model.NetworkInfo.hydrate(network_cache or [])
        hints = data.get('scheduler_hints') or {}
        return Request(
            self._demand(stored, volume_backed, ports),
            data.get('availability_zone'), self._route(ports),
            hints.get('same_host', ()), hints.get('different_host', ()))

    def _demand(
        self, stored: Stored, volume_backed: bool,
        ports: network_model.NetworkInfo,
    ) -> Demand:
        data = stored[_DATA]
        flavor, image = _data(data['flavor']), _data(data.get('image'))
        numa = data.get('numa_topology')
        devices = [
            _plain(numa), _plain(_data(data.get('pci_requests')).get(
                'requests') or None),
            numa and sorted({port.get_physical_network() or ''
                             for port in ports})]
        special = any(
            (port['profile'] or {}).get('allocation') or
            port['vnic_type'] == network_model.VNIC_TYPE_REMOTE_MANAGED
            for port in ports)
        key = json.dumps([
            [flavor.get(name) for name in _FLAVOR],
            _data(image.get('properties')), image.get('disk_format'),
            image.get('id') in self._isolated, volume_backed, devices, special,
            _host_hints(data)], sort_keys=True)
        if key not in self._demands:
            self._demands[key] = Demand(
                stored, volume_backed, json.dumps(devices, sort_keys=True),
                ports, special)
        return self._demands[key]

    def _route(self, ports: network_model.NetworkInfo) -> Route | None:
        if not self._routed or not ports:
            return None
        return self._routes.setdefault(frozenset(
            (port['network']['id'],
             *(subnet['cidr'] for subnet in port['network']['subnets']))
            for port in ports), Route(ports))

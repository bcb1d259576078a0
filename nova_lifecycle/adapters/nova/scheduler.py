# SPDX-License-Identifier: Apache-2.0
"""Ask Nova's scheduler for a destination, with or without a claim."""

from collections import abc
import copy
import typing as ty

from nova.accelerator import cyborg
from nova import exception
from nova import objects
from nova.objects import request_spec
from nova.scheduler.client import query
from nova.scheduler import utils as scheduler_utils
from oslo_serialization import jsonutils

from nova_lifecycle.adapters.nova import hints as hint_rules
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types

Selection: ty.TypeAlias = ty.Any
#: What a server's ports ask of Placement: groups, and request-level options.
PortNeeds: ty.TypeAlias = tuple[list[ty.Any], ty.Any]

# What filters and Placement look at, ids of the server and its ports aside.
_SHAPE = (
    'project_id', 'flavor', 'image', 'availability_zone', 'scheduler_hints',
    'is_bfv', 'requested_resources', 'network_metadata')


class Request:
    """A server's original request, as Nova brings it up to date for a move."""

    def __init__(
        self,
        context: types.Context,
        cell: types.Cell,
        server: types.Instance,
        volume_backed: bool,
    ) -> None:
        self._context = context
        self._cell = cell
        self._source = server.host
        self.server_id = server.uuid
        spec = self._spec = objects.RequestSpec.get_by_instance_uuid(
            context, server.uuid)
        spec.reset_forced_destinations()
        self.port_needs: PortNeeds = (
            servers.compute_api().network_api
            .get_requested_resource_for_instance(context, server.uuid))
        spec.requested_resources, spec.request_level_params = copy.deepcopy(
            self.port_needs)
        if profile := spec.flavor.extra_specs.get('accel:device_profile'):
            spec.requested_resources.extend(
                cyborg.get_device_profile_request_groups(context, profile))
        spec.generate_request_groups_from_pci_requests()
        spec.ensure_project_and_user_id(server)
        spec.ensure_network_information(server)
        spec.is_bfv = volume_backed
        hint_rules.drop_void_hints(context, spec)
        if group := spec.instance_group:
            # The planner says where the other members are, or will be.
            group.hosts = []
            if group.policy == 'affinity' and not self.hinted(
                    'same_host').isdisjoint(group.members):
                # The group moves as one, so neither can be there first.
                del spec.scheduler_hints['same_host']

    def binding(self) -> list[str]:
        """Name the rules that narrow where it may go."""
        return hint_rules.binding(self._context, self._spec)

    @property
    def group(self) -> ty.Any:
        return self._spec.instance_group

    def hinted(self, name: str) -> frozenset[str]:
        return frozenset((self._spec.scheduler_hints or {}).get(name, ()))

    @property
    def resources(self) -> dict[str, int]:
        return scheduler_utils.ResourceRequest.from_request_spec(
            self._spec.obj_clone()).merged_resources()

    @property
    def shape(self) -> str:
        """Equal for requests that the scheduler would answer alike."""
        spec = self._spec
        networks = (
            spec.requested_networks if 'requested_networks' in spec else None)
        data = spec.obj_to_primitive()['nova_object.data']
        return jsonutils.dumps(
            [[data.get(name) for name in _SHAPE],
             # On a routed network, a port's address ties it to some hosts.
             [each.port_id if _routes_by_port() else each.network_id
              for each in networks or ()]],
            sort_keys=True)

    def claim(
        self, avoid: abc.Collection[str], only: str | None,
    ) -> Selection | None:
        """Pick a host and hold room there; None if none has room."""
        found = self._select(
            self._narrowed(avoid, only), [self.server_id])
        return found[0] if found else None

    def try_out(
        self, avoid: abc.Collection[str], only: str | None, count: int,
    ) -> list[Selection]:
        """Pick hosts for servers like this one, and claim nothing."""
        spec = self._narrowed(avoid, only)
        spec.num_instances = count
        if only and spec.scheduler_hints:
            # The server to be near has not really moved.
            spec.scheduler_hints.pop('same_host', None)
        return self._select(spec, None)

    def _narrowed(
        self, avoid: abc.Collection[str], only: str | None,
    ) -> request_spec.RequestSpec:
        spec = self._spec.obj_clone()
        spec.ignore_hosts = sorted({self._source, *avoid})
        spec.requested_destination = objects.Destination(cell=self._cell)
        if only:
            spec.requested_destination.host = only
            spec.requested_destination.node = None
        return spec

    def _select(
        self, spec: request_spec.RequestSpec, claim_for: list[str] | None,
    ) -> list[Selection]:
        try:
            return [each[0] for each in (
                query.SchedulerQueryClient().select_destinations(
                    self._context, spec, claim_for, return_objects=True))]
        except exception.NoValidHost:
            return []


def _routes_by_port() -> bool:
    return bool(scheduler_utils.CONF.scheduler
                .query_placement_for_routed_network_aggregates)

# SPDX-License-Identifier: Apache-2.0
"""Compare Nova with Placement, Neutron, Cinder, Glance and the hypervisors.

The cloud must be at rest, with every host up.
"""

from collections import abc
import dataclasses
import time

from nova_lifecycle_sandbox.full import ceph
from nova_lifecycle_sandbox.trials import servers

_SHELVED = ('SHELVED', 'SHELVED_OFFLOADED')
# The sandbox offloads what is shelved at once, so SHELVED is no resting state.
_UNFINISHED = ('BUILD', 'ERROR', 'SHELVED')
_POWERED = ('ACTIVE', 'PAUSED', 'RESCUE')


@dataclasses.dataclass
class Server:
    """What Nova says of a server."""

    status: str
    task: str | None = None
    host: str | None = None
    volumes: tuple[str, ...] = ()
    # Whether Glance holds its only disk, in the trash or out of it.
    in_snapshot: bool = False
    # The images that it should have in Ceph, while it has a host.
    rbd_disks: tuple[str, ...] = ()
    # Whether it is in the trash, and has given up its port.
    released: bool = False


@dataclasses.dataclass
class Facts:
    """What each service holds, as (server id, detail) pairs."""

    servers: dict[str, Server]
    allocations: list[tuple[str, str]]  # The host.
    ports: list[tuple[str, str]]  # The host that it is bound to.
    attachments: list[tuple[str, str]]  # The volume.
    snapshots: list[tuple[str, str]]  # The image's status.
    guests: list[tuple[str, str]]  # The host.
    running: list[tuple[str, str]]  # The host.
    disks: list[tuple[str, str]]  # The word "disk".
    rbd_disks: list[tuple[str, str]] = dataclasses.field(default_factory=list)
    # In the other pools: what Ceph holds, and what Glance and Cinder list.
    in_pools: set[str] = dataclasses.field(default_factory=set)
    listed: set[str] = dataclasses.field(default_factory=set)


def _rbd_disks(server: servers.Json) -> tuple[str, ...]:
    return tuple(name for name, has in (
        ('disk', server['image']), ('disk.config', server['config_drive']),
        ('disk.eph0', server['flavor']['ephemeral']),
        ('disk.swap', server['flavor']['swap'])) if has)


def _add_ceph(
    cloud: servers.Cloud, facts: Facts, images: list[servers.Json],
) -> None:
    cluster = ceph.Ceph(cloud.sandbox.paths, cloud.settings)
    facts.rbd_disks = [
        (name[:36], name[37:]) for name in cluster.images('vms')]
    facts.in_pools = {*cluster.images('images'), *cluster.images('volumes')}
    facts.listed = {
        *(image['id'] + end for image in images for end in ('', '@snap')),
        *(f'volume-{volume["id"]}' for volume in cloud.admin.get(
            'cinder', '/volumes?all_tenants=true')['volumes'])}


def _nova_servers(cloud: servers.Cloud) -> dict[str, Server]:
    get = cloud.admin.get
    listed = get('nova', '/servers/detail?all_tenants=true')['servers']
    trash = {entry['id']: entry['previous_status'] for entry in get(
        'nova', '/os-lifecycle/trash?all_projects=true')['servers']}
    listed += [cloud.show(id_) for id_ in trash]
    return {
        server['id']: Server(
            server['status'], server[servers.TASK], server[servers.HOST],
            tuple(volume['id'] for volume
                  in server['os-extended-volumes:volumes_attached']),
            bool(server['image']) and
            trash.get(server['id'], server['status']) in _SHELVED,
            _rbd_disks(server) if cloud.settings.shape.ceph else (),
            'released' in server)
        for server in listed if server['status'] != 'DELETED'}


def _attachments(cloud: servers.Cloud) -> list[tuple[str, str]]:
    if not cloud.settings.full:
        return []
    get = cloud.admin.get
    pairs = [(each['instance'], each['volume_id']) for each in get(
        'cinder', '/attachments?all_tenants=true')['attachments']]
    # These runs make volumes only for servers, to be deleted with them.
    attached = {volume for _, volume in pairs}
    volumes = get('cinder', '/volumes?all_tenants=true')['volumes']
    return pairs + [('no server', volume['id']) for volume in volumes
                    if volume['id'] not in attached]


def gather(cloud: servers.Cloud) -> Facts:
    get = cloud.admin.get
    providers = get('placement', '/resource_providers')['resource_providers']
    images = [image for hidden in ('false', 'true') for image in get(
        'glance', f'/v2/images?limit=1000&os_hidden={hidden}')['images']]
    guests = [(guest, host, on) for host in cloud.settings.hosts
              for guest, on in cloud.services.guests(host).items()]
    state = cloud.sandbox.paths.state
    facts = Facts(
        servers=_nova_servers(cloud),
        allocations=[
            (consumer, provider['name']) for provider in providers
            for consumer in get(
                'placement', f'/resource_providers/{provider["uuid"]}'
                f'/allocations')['allocations']],
        ports=[(port['device_id'], port['binding:host_id'])
               for port in get('neutron', '/v2.0/ports')['ports']
               # Those of routers and floating addresses are Neutron's own.
               if not port['device_owner'].startswith('network:')],
        attachments=_attachments(cloud),
        snapshots=[(image['instance_uuid'], image['status'])
                   for image in images if image['name'].endswith('-shelved')],
        guests=[(guest, host) for guest, host, _ in guests],
        running=[(guest, host) for guest, host, on in guests if on],
        disks=[(path.name, 'disk') for storage in ('', 'hosts/*/')
               for path in state.glob(f'{storage}instances/*-*-*-*-*')])
    if cloud.settings.shape.ceph:
        _add_ceph(cloud, facts, images)
    return facts


def problems(facts: Facts) -> abc.Iterator[str]:
    """Name each server that is stuck, and each thing lost, doubled or left."""
    held = {
        'Placement allocations on': facts.allocations,
        'Neutron ports bound to': facts.ports,
        'Cinder attachments of': facts.attachments,
        'Glance snapshots that are': facts.snapshots,
        'guests defined on': facts.guests,
        'guests running on': facts.running,
        'files on': facts.disks,
        'RBD images': facts.rbd_disks,
    }
    for name in sorted(facts.in_pools - facts.listed):
        yield f'leaked: the RBD image or snapshot {name}'
    for name in sorted(facts.listed - facts.in_pools):
        yield f'wrong: Ceph has lost {name}'
    for what, pairs in held.items():
        for server_id, detail in pairs:
            if server_id not in facts.servers:
                yield f'leaked: {what} {detail}, for {server_id!r}'
    for server_id, server in facts.servers.items():
        if server.task or server.status in _UNFINISHED:
            yield f'stuck: {server_id} is {server.status}, task {server.task}'
            continue
        home = [server.host] if server.host else []
        wanted = (
            home,
            [] if server.released else [server.host or ''],
            sorted(server.volumes),
            ['active'] if server.in_snapshot else [],
            home,
            home if server.status in _POWERED else [],
            ['disk'] if server.host else [],
            list(server.rbd_disks) if server.host else [])
        for (what, pairs), right in zip(held.items(), wanted, strict=True):
            found = sorted(detail for id_, detail in pairs if id_ == server_id)
            if found != right:
                yield (f'wrong: {server_id} ({server.status}) has {what} '
                       f'{found}, not {right}')


def settled(cloud: servers.Cloud, patience: float = 90) -> list[str]:
    """The problems that are left once the workers have had some time."""
    deadline = time.monotonic() + patience
    while True:
        found = list(problems(gather(cloud)))
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(3)

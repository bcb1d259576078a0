# SPDX-License-Identifier: Apache-2.0
"""The demo of protection, undo of a rebuild, offloaded servers, schedules."""

import datetime

from nova_lifecycle_sandbox import provision
from nova_lifecycle_sandbox.trials import harness
from nova_lifecycle_sandbox.trials import servers

OFFLOADED = 'SHELVED_OFFLOADED'


def _status_of(refused: object) -> object:
    return getattr(refused, 'status', 'accepted')


def protection(cloud: servers.Cloud, report: harness.Report) -> None:
    """Protection: not even an administrator deletes it by accident"""
    server = cloud.create('db', metadata={'lifecycle:protected': 'true'})
    server.reach('ACTIVE')
    as_admin = servers.Server(cloud, cloud.admin, server.id, server.name)
    for name, request in {
        'DELETE': as_admin.delete,
        'forceDelete': lambda: as_admin.act('forceDelete'),
        'rebuild': lambda: as_admin.act(
            'rebuild', {'imageRef': cloud.image_id}),
    }.items():
        report.check(f"an admin's {name}",
                     _status_of(servers.refusal(request)), 409)
    report.step('Its owner lifts the protection, and deletes it for good')
    server.ours('PUT', '', {'server': {'protected': False}})
    servers.purge(server)


def _hidden_images(cloud: servers.Cloud) -> list[servers.Json]:
    return list(
        cloud.admin.get('glance', '/v2/images?os_hidden=true')['images'])


def _rebuild_and_undo(
    cloud: servers.Cloud, report: harness.Report, server: servers.Server,
    image: str,
) -> None:
    first = server.next_boot()
    report.step(f'{server.name}, with disk {first.disk[:8]}, is rebuilt')
    server.act('rebuild', {'imageRef': image, 'metadata': {}})
    second = server.next_boot(first)
    report.check('it has the same disk', second.disk == first.disk, False)
    report.check('hidden images are protected',
                 [each['protected'] for each in _hidden_images(cloud)], [True])

    report.step('The rebuild is undone, and the copy is then deleted')
    (copy,) = server.ours('GET', '/disk-copies')['disk_copies']
    server.ours('POST', '/action', {'undo_rebuild': None})
    third = server.next_boot(second)
    report.check('its console', (third.disk[:8], third.number),
                 (first.disk[:8], first.number + 1))
    shown = server.show()
    report.check('its metadata', shown['metadata'], {'role': 'old'})
    if shown['image']:
        report.check('its image', shown['image']['id'], cloud.image_id)
    server.ours('DELETE', f'/disk-copies/{copy["id"]}')
    report.check('copies in Glance', len(_hidden_images(cloud)), 1)

    report.step('It is offloaded, the undo is undone, and it is started')
    server.stop('offload')
    server.reach(OFFLOADED)
    server.ours('POST', '/action', {'undo_rebuild': None})
    server.reach(OFFLOADED)
    server.act('os-start')
    report.check('its disk', server.next_boot().disk[:8], second.disk[:8])
    servers.purge(server)
    servers.wait_for('the copies to go', lambda: not _hidden_images(cloud))


def rebuild(cloud: servers.Cloud, report: harness.Report) -> None:
    """Rebuild: the old disk is kept, and one call brings it back"""
    image = provision.image(
        cloud.admin, *cloud.services.guest_image(), name='other')
    for on_volume in (False, True)[:1 + cloud.settings.full]:
        _rebuild_and_undo(cloud, report, cloud.create(
            'on-a-volume' if on_volume else 'wiki', on_volume=on_volume,
            metadata={'role': 'old'}), image)
    cloud.admin.call('glance', 'DELETE', f'/v2/images/{image}')


def offloaded(cloud: servers.Cloud, report: harness.Report) -> None:
    """Offloaded: it takes what a stopped server takes"""
    flavor = cloud.admin.create('nova', '/flavors', flavor={
        'name': 'larger', 'vcpus': 1, 'ram': 160, 'disk': 2})['id']
    server = cloud.create('lab')
    boot = server.next_boot()
    server.stop('offload')
    server.reach(OFFLOADED)

    report.step('It gets a tag, a new port, a new flavor and an image')
    call = server.owner.call
    call('nova', 'PUT', f'{server.path}/tags', {'tags': ['idle']})
    (old,) = server.owner.get(
        'nova', f'{server.path}/os-interface')['interfaceAttachments']
    new = call('nova', 'POST', f'{server.path}/os-interface', {
        'interfaceAttachment': {'net_id': cloud.network_id},
    })['interfaceAttachment']
    call('nova', 'DELETE', f'{server.path}/os-interface/{old["port_id"]}')
    server.act('resize', {'flavorRef': flavor})
    image = call('nova', 'POST', f'{server.path}/action', {
        'createImage': {'name': 'lab'}})['image_id']
    server.reach(OFFLOADED)
    twin = cloud.create('twin', imageRef=image, flavorRef=flavor)
    report.check('the disk of a server from that image',
                 twin.next_boot().disk[:8], boot.disk[:8])

    report.step('A hard reboot starts it')
    server.act('reboot', {'type': 'HARD'})
    report.check('its disk', server.next_boot().disk[:8], boot.disk[:8])
    report.check('its memory in Placement', [
        each['resources']['MEMORY_MB']
        for each in server.allocations().values()], [160])
    report.check('its addresses', server.addresses(),
                 [each['ip_address'] for each in new['fixed_ips']])
    servers.purge(server, twin)
    cloud.admin.call('glance', 'DELETE', f'/v2/images/{image}')
    cloud.admin.call('nova', 'DELETE', f'/flavors/{flavor}')


def schedule(cloud: servers.Cloud, report: harness.Report) -> None:
    """Schedule: it gives its host back, and starts again, with nobody there"""
    flavor = cloud.admin.create('nova', '/flavors', flavor={
        'name': 'nightly', 'vcpus': 1, 'ram': 128, 'disk': 1})['id']
    cloud.admin.call('nova', 'POST', f'/flavors/{flavor}/os-extra_specs',
                     {'extra_specs': {'lifecycle:stop_mode': 'offload'}})
    server = cloud.create('office', flavorRef=flavor)
    boot = server.next_boot()
    soon = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=63)
    coming = server.ours('PUT', '', {'server': {'schedule': {
        'stop': f'{soon.minute} * * * *',
        'start': f'{(soon.minute + 1) % 60} * * * *',
    }}})['server']['schedule_status']['next']
    report.step(', '.join(f'{each["action"]} at {each["at"]}'
                          for each in coming[:2]))
    servers.wait_for('the stop', lambda: server.show()['status'] == OFFLOADED)
    report.check('its disk', server.next_boot().disk[:8], boot.disk[:8])
    servers.purge(server)
    cloud.admin.call('nova', 'DELETE', f'/flavors/{flavor}')

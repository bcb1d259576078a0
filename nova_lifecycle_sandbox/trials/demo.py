# SPDX-License-Identifier: Apache-2.0
"""Take servers through every feature on a sandbox, and check each step."""

import datetime
import sys
import uuid

from nova_lifecycle_sandbox import console
from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox.full import ceph as cluster
from nova_lifecycle_sandbox import provision
from nova_lifecycle_sandbox import rest
from nova_lifecycle_sandbox import shapes
from nova_lifecycle_sandbox.trials import audit
from nova_lifecycle_sandbox.trials import demo_disks
from nova_lifecycle_sandbox.trials import harness
from nova_lifecycle_sandbox.trials import servers

_NOTE = 'nova_lifecycle.snapshot.'


def _boot(server: servers.Server, report: harness.Report) -> console.Boot:
    boot = server.next_boot()
    report.step(f'{server.name} is ACTIVE on {server.show()[servers.HOST]}. '
                f'Its console: boot {boot.number} on disk {boot.disk[:8]}')
    return boot


def _boots_again(
    server: servers.Server, last: console.Boot, report: harness.Report,
) -> console.Boot:
    boot = server.next_boot(last)
    report.check(f'the console of {server.name}',
                 f'boot {boot.number} on disk {boot.disk[:8]}',
                 f'boot {last.number + 1} on disk {last.disk[:8]}')
    return boot


def _power(cloud: servers.Cloud, server: servers.Server) -> str:
    on = cloud.services.guests(server.show()[servers.HOST])[server.id]
    return 'on' if on else 'off'


def trash(cloud: servers.Cloud, report: harness.Report) -> None:
    """Trash: a DELETE can be undone"""
    server = cloud.create('web')
    boot = _boot(server, report)
    addresses = server.addresses()

    report.step('Its owner deletes it')
    server.delete()
    server.reach('SOFT_DELETED')
    shown = servers.refusal(lambda: cloud.member.get('nova', server.path))
    report.check('the owner asks for it', shown and shown.status, 404)
    entries = cloud.member.get('nova', '/os-lifecycle/trash')['servers']
    report.check("the owner's trash", [e['name'] for e in entries], ['web'])
    deleted_at, purge_at = (datetime.datetime.fromisoformat(entries[0][key])
                            for key in ('deleted_at', 'purge_at'))
    report.check('hours that it is kept',
                 round((purge_at - deleted_at).total_seconds() / 3600), 24)
    report.check('its guest', _power(cloud, server), 'off')
    report.check('addresses kept', server.addresses(), addresses)
    report.check('hosts that keep room for it', len(server.allocations()), 1)

    report.step('Its owner restores it')
    server.act('restore')
    _boots_again(server, boot, report)
    report.check('its addresses', server.addresses(), addresses)

    report.step('It is deleted again, and an admin moves its deadline to now')
    server.delete()
    server.reach('SOFT_DELETED')
    soon = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=5)
    cloud.admin.call('nova', 'PUT', server.trash_path,
                     {'server': {'purge_at': soon.isoformat()}})
    server.reach('DELETED')
    report.check('addresses after the purge', server.addresses(), [])


def stop(cloud: servers.Cloud, report: harness.Report) -> None:
    """Stop: a stopped server can give its host back"""
    server = cloud.create('batch')
    boot = _boot(server, report)
    addresses = server.addresses()

    for mode, status, hosts in (('retain', 'SHUTOFF', 1),
                                ('offload', 'SHELVED_OFFLOADED', 0)):
        report.step(f'Its owner stops it with lifecycle:mode={mode}')
        server.stop(mode)
        server.reach(status)
        report.check(f'it is {status}; hosts that keep room for it',
                     len(server.allocations()), hosts)
        report.step('Its owner starts it, with a plain os-start')
        cloud.member.call(
            'nova', 'POST', f'{server.path}/action', {'os-start': None})
        boot = _boots_again(server, boot, report)
    report.check('its addresses', server.addresses(), addresses)
    servers.purge(server)


def evacuation(cloud: servers.Cloud, report: harness.Report) -> None:
    """Evacuation: one call empties a dead host"""
    host = cloud.hosts[0]
    running = cloud.create('running', host=host)
    stopped = cloud.create('stopped', host=host)
    if cloud.settings.full:
        third = cloud.create('on-a-volume', host=host, on_volume=True)
    else:
        flavor = cloud.admin.create('nova', '/flavors', flavor={
            'name': 'local-disk', 'vcpus': 1, 'ram': 128, 'disk': 1})
        cloud.admin.call(
            'nova', 'POST', f'/flavors/{flavor["id"]}/os-extra_specs',
            {'extra_specs': {'sandbox:local_disk': 'true'}})
        third = cloud.create('local-disk', host=host, flavorRef=flavor['id'])
        cloud.admin.call('nova', 'DELETE', f'/flavors/{flavor["id"]}')
    boots = {server: _boot(server, report)
             for server in (running, stopped, third)}
    stopped.stop('retain')
    stopped.reach('SHUTOFF')

    report.step(f'{host} is killed and forced down; an admin evacuates it')
    cloud.sandbox.fail_host(host)
    path = cloud.evacuate(host)
    job = servers.wait_for(
        'the evacuation', lambda: cloud.finished_evacuation(path))
    items = {item['id']: item for item in job['servers']}
    moved = list(boots) if cloud.settings.full else [running, stopped]
    for server in moved:
        item = items[server.id]
        report.check(server.name, f'{item["status"]} to {item["destination"]}',
                     f'moved to {server.show()[servers.HOST]}')
    if third not in moved:
        report.check(third.name, items[third.id]['status'], 'skipped')
        report.note(str(items[third.id]['reason']))
    report.check('the stopped server', stopped.show()['status'], 'SHUTOFF')

    report.step(f'{host} comes back, and the stopped server is started')
    cloud.sandbox.recover_host(host)
    stopped.act('os-start')
    for server in moved:
        _boots_again(server, boots[server], report)
    if third not in moved:
        report.check(f'the disk of {third.name}',
                     third.boots()[-1].disk[:8], boots[third].disk[:8])
    _audit(cloud, report)
    servers.purge(*boots)


def _cut_a_snapshot_short(
    cloud: servers.Cloud, server: servers.Server,
) -> None:
    """Leave what a host does that dies during a direct snapshot."""
    run = cluster.Ceph(cloud.sandbox.paths, cloud.settings).run
    snapshot = f'vms/{server.id}_disk@{uuid.uuid4().hex}'
    run('rbd', 'snap', 'create', snapshot)
    run('rbd', 'snap', 'protect', snapshot)
    run('rbd', 'clone', snapshot, f'images/{uuid.uuid4()}')
    # A later death leaves a finished clone, of which Glance was never told.
    lost = uuid.uuid4()
    run('rbd', 'image-meta', 'set', f'vms/{server.id}_disk',
        f'{_NOTE}{lost}', server.id)
    run('rbd', 'create', '--size', '1', f'images/{lost}')
    for verb in ('create', 'protect'):
        run('rbd', 'snap', verb, f'images/{lost}@snap')


def ceph(cloud: servers.Cloud, report: harness.Report) -> None:
    """Ceph: clones, extra disks, an outage, and a purge with no host"""
    host = cloud.hosts[0]
    flavor = cloud.admin.create('nova', '/flavors', flavor={
        'name': 'disks', 'vcpus': 1, 'ram': 128, 'disk': 1, 'swap': 16,
        'OS-FLV-EXT-DATA:ephemeral': 1})['id']
    server = cloud.create(
        'disks', host=host, flavorRef=flavor, config_drive=True)
    boot = _boot(server, report)

    report.step('A second server boots from a direct snapshot of it')
    image = cloud.admin.call('nova', 'POST', f'{server.path}/action', {
        'createImage': {'name': 'parent'}})['image_id']
    servers.wait_for('the snapshot', lambda: 'active' == cloud.admin.get(
        'glance', f'/v2/images/{image}')['status'])
    clone = cloud.create('clone', host=host, imageRef=image)
    cloned = clone.next_boot()
    report.check('its disk', cloned.disk[:8], boot.disk[:8])
    _audit(cloud, report)

    report.step(f'The clone is deleted; {host} dies, and Ceph with it')
    doomed = cloud.create('doomed', host=host)
    doomed.reach('ACTIVE')
    for each in (clone, doomed):
        each.delete()
        each.reach('SOFT_DELETED')
    _cut_a_snapshot_short(cloud, doomed)
    cloud.sandbox.fail_host(host)
    doomed.act('forceDelete')
    doomed.reach('DELETED')
    report.check('images that a purge left', [
        name for name in cluster.Ceph(cloud.sandbox.paths, cloud.settings)
        .images('vms') if name.startswith(doomed.id)], [])
    cloud.sandbox.kill_service('ceph-osd')
    path = cloud.evacuate(host, accept_disk_loss=True)
    servers.wait_for('the job to wait', lambda: 'running' != cloud.admin.get(
        'nova', path)['evacuation']['status'])
    job = cloud.admin.get('nova', path)['evacuation']
    report.check('a job that may lose disks', job['status'], 'waiting')

    report.step(f'Ceph comes back, and then {host}')
    cloud.sandbox.start_service('ceph-osd')
    job = servers.wait_for(
        'the evacuation', lambda: cloud.finished_evacuation(path))
    report.check('the job', job['status'], 'done')
    boot = _boots_again(server, boot, report)
    report.check('its config drive is for',
                 (boot.meta_data or {}).get('uuid'), server.id)
    cloud.sandbox.recover_host(host)
    _audit(cloud, report)

    report.step('The clone is restored and offloaded, and its parent deleted')
    clone.act('restore')
    cloned = _boots_again(clone, cloned, report)
    _cut_a_snapshot_short(cloud, clone)
    clone.stop('offload')
    clone.reach('SHELVED_OFFLOADED')
    (saved,) = cloud.admin.get(
        'glance', '/v2/images?os_hidden=true&name=clone-shelved')['images']
    report.check('its snapshot was noted on the disk of', cluster.Ceph(
        cloud.sandbox.paths, cloud.settings).run(
            'rbd', 'image-meta', 'get', f'images/{saved["id"]}',
            _NOTE + saved['id']).strip(), clone.id)
    _audit(cloud, report)
    cloud.admin.call('glance', 'DELETE', f'/v2/images/{image}')
    clone.act('os-start')
    _boots_again(clone, cloned, report)
    refused = servers.refusal(lambda: server.stop('offload'))
    report.check('an offload that would lose the ephemeral disk',
                 refused and refused.status, 409)
    _audit(cloud, report)
    _cut_a_snapshot_short(cloud, server)
    servers.purge(server, clone)
    cloud.admin.call('nova', 'DELETE', f'/flavors/{flavor}')


def config_drive(cloud: servers.Cloud, report: harness.Report) -> None:
    """Config drive: an image can insist on one"""
    data, disk_format = cloud.services.guest_image()
    insists, misspelt = (
        provision.image(cloud.admin, data, disk_format, name=f'drive-{value}',
                        img_config_drive=value)
        for value in ('mandatory', 'yes'))

    report.step('Two servers boot; neither request asks for a drive')
    plain = cloud.create('plain')
    server = cloud.create('insists', imageRef=insists)
    report.check('from tiny, the guest finds a drive',
                 plain.next_boot().meta_data is not None, False)
    meta_data = server.next_boot().meta_data or {}
    report.check('with img_config_drive=mandatory, its drive is for',
                 meta_data.get('uuid'), server.id)

    report.step('A server is asked for with img_config_drive=yes')
    refused = servers.refusal(lambda: cloud.create('bad', imageRef=misspelt))
    report.check('the reply', refused and refused.status, 400)
    words = ['img_config_drive', 'mandatory', 'optional']
    report.check('it names', [w for w in words if w in str(refused)], words)
    servers.purge(plain, server)
    for image in (insists, misspelt):
        cloud.admin.call('glance', 'DELETE', f'/v2/images/{image}')


def orphans(cloud: servers.Cloud, report: harness.Report) -> None:
    """Orphans: a server outlives its owner"""
    admin = cloud.admin

    def keystone_id(kind: str, name: str) -> str:
        (found,) = admin.get('keystone', f'/{kind}?name={name}')[kind]
        return str(found['id'])

    leaver = admin.create('keystone', '/users', user={
        'name': 'leaver', 'password': cloud.settings.password})['id']
    admin.call(
        'keystone', 'PUT', f'/projects/{keystone_id("projects", "demo")}/'
        f'users/{leaver}/roles/{keystone_id("roles", "member")}')
    server = cloud.create(
        'wiki', owner=rest.Client(cloud.settings, 'leaver', project='demo'))
    boot = _boot(server, report)

    report.step('Its owner is deleted from Keystone, and an admin scans')
    admin.call('keystone', 'DELETE', f'/users/{leaver}')
    server.owner = cloud.member
    scans = '/os-lifecycle/orphan-scans'
    scan = admin.create('nova', scans, orphan_scan={})
    servers.wait_for('the scan', lambda: 'running' != admin.get(
        'nova', f'{scans}/{scan["id"]}')['orphan_scan']['status'])
    found = admin.get('nova', '/os-lifecycle/orphans?status=found')['orphans']
    report.check('found', [(each['name'], each['reason']) for each in found],
                 [('wiki', 'user_deleted')])

    report.step('The admin quarantines it')
    action = f'/os-lifecycle/orphans/{server.id}/action'
    admin.call('nova', 'POST', action, {'quarantine': None})
    report.check('it is SHUTOFF, and locked',
                 server.reach('SHUTOFF')['locked'], True)

    report.step('The admin gives it to a colleague')
    heir = keystone_id('users', 'demo')
    admin.call('nova', 'POST', action, {'reassign': {'user_id': heir}})
    servers.wait_for('the unlock', lambda: not server.show()['locked'])
    report.check('its owner', server.show()['user_id'], heir)
    _boots_again(server, boot, report)
    servers.purge(server)


def _audit(cloud: servers.Cloud, report: harness.Report) -> None:
    if not cloud.cell_is_down:
        report.check(
            'what the services disagree on', audit.settled(cloud), [])


FEATURES = {feature.__name__.replace('_', '-'): feature
            for feature in (
                trash, stop, evacuation, config_drive, orphans,
                demo_disks.protection, demo_disks.rebuild,
                demo_disks.offloaded, demo_disks.schedule, ceph)}


def _suits(name: str, cloud: servers.Cloud, asked: bool) -> bool:
    if name == 'ceph':
        return cloud.settings.shape.ceph
    if name == 'rebuild' and not asked:
        return bool(cloud.admin.get(
            'nova', '/os-lifecycle')['features']['undo_rebuild'])
    # It waits for two minutes of the clock.
    return name != 'schedule' or asked or cloud.settings.full


def main() -> int:
    parser = harness.parser('tools/demo', __doc__)
    parser.add_argument(
        '--only', action='append', choices=FEATURES, metavar='FEATURE',
        help=f'show just this; one of {", ".join(FEATURES)}')
    args = parser.parse_args()

    def show(cloud: servers.Cloud, report: harness.Report, where: str) -> None:
        for name in args.only or FEATURES:
            if _suits(name, cloud, asked=bool(args.only)):
                report.heading(f'{FEATURES[name].__doc__}{where}')
                try:
                    FEATURES[name](cloud, report)
                except errors.SandboxError as exc:
                    report.fail(str(exc))

    def tour(cloud: servers.Cloud, report: harness.Report) -> None:
        settings = cloud.settings
        if not settings.cell_conductors:
            show(cloud, report, '')
        else:
            first, last = settings.cells[0], settings.cells[-1]
            cloud.use_only(settings.hosts_in(last))
            show(cloud, report, f' (in {last})')
            cloud.use_only(settings.hosts_in(first))
            cloud.sandbox.fail_cell(last)
            cloud.cell_is_down = True
            show(cloud, report, f' (in {first}, with {last} down)')
            cloud.sandbox.recover_cell(last)
            cloud.cell_is_down = False
            cloud.use_only(settings.hosts)
        report.heading('Audit: every server is purged, so nothing may be left')
        _audit(cloud, report)

    return harness.run(
        tour, args.sandbox, shapes.from_options(args),
        2 * args.cells if args.full or args.cells > 1 else 3,
        ['lifecycle.rebuild_retention=3600'])


if __name__ == '__main__':
    sys.exit(main())

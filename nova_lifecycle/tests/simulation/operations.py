# SPDX-License-Identifier: Apache-2.0
"""What can happen in a step. To add to it, write a function like these."""

from collections import abc
import dataclasses
import datetime
import threading
import uuid

from nova import context as nova_context

from nova_lifecycle.api import microversion
from nova_lifecycle import conf
from nova_lifecycle.rebuild import store as rebuilds
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.orphans import base as orphans
from nova_lifecycle.tests.simulation import faults
from nova_lifecycle.tests.simulation import model

MAX_SERVERS = 5
LATEST = {microversion.HEADER: 'latest'}
RETENTION = datetime.timedelta(seconds=base.DAY)
UNDO_SECONDS = 6 * base.HOUR
OFFLOADED = 'shelved_offloaded'
ON_HOST = ('active', 'stopped', 'paused', 'suspended')


@dataclasses.dataclass(frozen=True)
class Operation:
    name: str
    run: abc.Callable
    weight: float
    #: The vm_states that it suits; None if it takes no server.
    states: abc.Collection | None = None
    #: The plugin has no part in the request.
    novas_own: bool = False
    #: A fault in it makes stock Nova leave something behind.
    leaks_in_stock: bool = False


ALL = {}


def operation(weight, states=None, **traits):
    def register(run):
        ALL[run.__name__] = Operation(
            run.__name__, run, weight, states, **traits)
        return run
    return register


def action(name, weight, states, body=None, admin=False, **traits):
    """Add an action that changes nothing of what was promised."""
    ALL[name] = Operation(
        name, lambda cloud, server: cloud.action(
            server, name, body, admin=admin), weight, states, **traits)


def choose(cloud):
    """Mostly pick a server that the operation suits, and sometimes any."""
    while True:
        (chosen,) = cloud.random.choices(
            list(ALL.values()), [each.weight for each in ALL.values()])
        if len(cloud.living) < 3:
            return ALL['boot'], None
        if chosen.states is None:
            return chosen, None
        suited = [server for server in cloud.living
                  if server.row.vm_state in chosen.states]
        if cloud.random.random() < 0.1:
            return chosen, cloud.random.choice(cloud.living)
        if suited:
            return chosen, cloud.random.choice(suited)


# Nova's own calls

action('os-start', 8, ('stopped', 'shelved_offloaded'))
action('os-stop', 2, ('active', OFFLOADED))
action('suspend', 2, ('active',))
action('resume', 6, ('suspended',))
action('reboot', 3, ('active', 'error', 'stopped', OFFLOADED),
       {'type': 'HARD'})
action('pause', 1, ('active',), novas_own=True)
action('unpause', 4, ('paused',), novas_own=True)
action('rescue', 1, ('active',), novas_own=True)
action('unrescue', 4, ('rescued',), novas_own=True)
action('lock', 1, (*ON_HOST, 'soft-delete'))
action('unlock', 4, (*ON_HOST, 'soft-delete'), admin=True)
STOCK = {'novas_own': True, 'leaks_in_stock': True}
action('shelve', 2, ON_HOST, **STOCK)
action('shelveOffload', 6, ('shelved',), **STOCK)
action('unshelve', 6, ('shelved', 'shelved_offloaded'), **STOCK)
action('migrate', 1, ('active', 'stopped'), admin=True, **STOCK)
action('confirmResize', 4, ('resized',), **STOCK)
action('revertResize', 4, ('resized',), **STOCK)


@operation(3, **STOCK)
def boot(cloud):
    if len(cloud.living) >= MAX_SERVERS:
        return
    port = volume = None
    if cloud.random.random() < 0.4:
        port = cloud.network.create_port({'port': {
            'tenant_id': orphans.PROJECT, 'device_id': '', 'device_owner': '',
        }})['port']['id']
    if cloud.random.random() < 0.4:
        volume = str(uuid.uuid4())
    _boot(cloud, port, volume)


@operation(5, **STOCK)
def take_what_was_freed(cloud):
    for old in cloud.living:
        port, volume = (
            each if old.in_trash and each and not cloud.holders_of(each)
            else None for each in (old.own_port, old.own_volume))
        if (port or volume) and len(cloud.living) <= MAX_SERVERS:
            if _boot(cloud, port, volume):
                cloud.taken.update(filter(None, (port, volume)))
                cloud.counts['attachments taken'] += 1
            return


def _boot(cloud, own_port, own_volume):
    name = f's{len(cloud.servers) + 1}'
    volume = str(uuid.uuid4()) if cloud.random.random() < 0.3 else None
    keeps_root = bool(volume) and cloud.random.random() < 0.5
    has_port = cloud.random.random() < 0.5
    body = {'name': name, 'imageRef': base.IMAGE, 'flavorRef': cloud.flavor,
            'networks': [{'uuid': cloud.neutron.network_1['id']}] * has_port +
            [{'port': own_port}] * bool(own_port) or 'none'}
    kind = {'source_type': 'volume', 'destination_type': 'volume'}
    disks = [{**kind, 'uuid': own_volume}] * bool(own_volume)
    if volume:
        cloud.cinder.volumes[volume] = {
            'id': volume, 'size': 1, 'bootable': True, 'multiattach': False,
            'status': 'available', 'availability_zone': 'nova',
            'volume_image_metadata': {'image_id': base.IMAGE}}
        disks.append({**kind, 'uuid': volume, 'boot_index': 0,
                      'delete_on_termination': not keeps_root})
        body['imageRef'] = ''
    elif disks:
        disks.append({'source_type': 'image', 'destination_type': 'local',
                      'uuid': base.IMAGE, 'boot_index': 0})
    if disks:
        body['block_device_mapping_v2'] = disks
    # Nothing is promised of a server until it has been built.
    with cloud.faults.suspended():
        if not cloud.ask('POST', 'servers', {'server': body}):
            model.require(cloud.reply.status_code == 403 and cloud.quota >= 0,
                          f'{name} was refused: {cloud.reply.text}')
            if len(cloud.living) < 3:
                cloud.set_quota(-1)
            return False
        server = model.Server(
            cloud.reply.json()['server']['id'], name, volume, has_port,
            own_port, own_volume, keeps_root)
        cloud.servers.append(server)
        cloud.faults.flush()
    cloud.note(*(f'{key}={value}' for key, value in vars(server).items()
                 if value))
    model.require(cloud.guests(server), f'{name} was not built')
    return True


@operation(2, ('active', 'stopped', OFFLOADED), **STOCK)
def resize(cloud, server):
    cloud.action(
        server, 'resize', {'flavorRef': cloud.random.choice(cloud.flavors)})


def _replace_disk(cloud, server, accepted, seconds):
    if accepted is not False and not server.protected:
        if server.data and seconds:
            server.replaced[server.data] = (
                cloud.faults.now + datetime.timedelta(seconds=seconds))
        server.data, server.rebuilt = None, True


@operation(4, ('active', 'stopped', 'error', OFFLOADED), **STOCK)
def rebuild(cloud, server):
    _replace_disk(
        cloud, server,
        cloud.action(server, 'rebuild', {'imageRef': base.IMAGE}),
        conf.CONF.lifecycle.rebuild_retention)


@operation(4, ('active', 'stopped', 'error', OFFLOADED), leaks_in_stock=True)
def undo_rebuild(cloud, server):
    copies = [each for each in rebuilds.of_server(cloud.ctxt, server.id)
              if each.image_id in cloud.storage.snapshots]
    if not copies:
        return
    copy = cloud.random.choice(copies)
    accepted = cloud.ask(
        'POST', f'{server.settings_path}/action',
        {'undo_rebuild': {'copy_id': copy.id}}, headers=LATEST)
    _replace_disk(cloud, server, accepted, UNDO_SECONDS)
    undone = len(cloud.events('lifecycle.rebuild.undone'))
    cloud.faults.flush()
    cloud.look()
    if accepted and server.row and (not server.row.host or len(
            cloud.events('lifecycle.rebuild.undone')) > undone):
        # From here on, the invariants hold it to that.
        server.data = cloud.storage.snapshots[copy.image_id]
        if server.root_volume and not server.row.host:
            server.data = None


@operation(1, (*ON_HOST, OFFLOADED), novas_own=True)
def snapshot(cloud, server):
    if not server.root_volume:
        cloud.action(server, 'createImage', {'name': 'mine'})


@operation(4, (*ON_HOST, 'error', 'shelved', 'shelved_offloaded', 'resized',
               'soft-delete'))
def reset_state(cloud, server):
    stuck = [each for each in cloud.living if each.row.task_state]
    if stuck and cloud.random.random() < 0.7:
        server = cloud.random.choice(stuck)
    cloud.action(server, 'os-resetState', admin=True, body={
        'state': cloud.random.choice(('active', 'error'))})


@operation(1, **STOCK)
def evacuate_one(cloud):
    stranded = [each for each in cloud.living if each.row.host in cloud.fenced]
    stranded = [each for each in stranded
                if cloud.SHARED_STORAGE or each.protected]
    if stranded:
        cloud.faults.cause.server = server = cloud.random.choice(stranded)
        cloud.action(server, 'evacuate', {}, admin=True)


# The trash

@operation(10, (*ON_HOST, 'error', 'shelved', 'shelved_offloaded', 'resized',
                'rescued'))
def delete(cloud, server):
    was_in_trash = server.in_trash
    accepted = cloud.ask('DELETE', server.path)
    cloud.look()
    if not was_in_trash and (accepted or server.in_trash):
        server.purge_at = cloud.faults.now + RETENTION
        server.restoring, server.releases = False, cloud.releases
        cloud.counts['releases'] += cloud.releases


@operation(8, ('soft-delete',))
def restore(cloud, server):
    stopped = cloud.faults.enabled and cloud.random.random() < 0.3
    # If it could not be powered off, Nova's power sync does that later.
    was_off = not cloud.guests(server)
    done = cloud.action(
        server, 'restore', {'lifecycle:stopped': stopped}, headers=LATEST,
        # Nobody can unlock a server that has released its attachments.
        admin=bool(server.row.locked) and not cloud.faults.enabled)
    if done is not False:
        server.restoring, server.releases = True, False
        server.stays_off = bool(stopped and done and was_off)


@operation(1, ('soft-delete',))
def force_delete(cloud, server):
    if not server.in_trash:
        cloud.faults.cause.operation = dataclasses.replace(
            cloud.faults.cause.operation, **STOCK)
    was_released = server.is_released
    if cloud.action(server, 'forceDelete') is not False and (
            not server.protected):
        # A purge that overtakes the release shows until it has ended.
        server.doomed, server.releases = True, was_released


@operation(2, ('soft-delete',))
def hold(cloud, server):
    held = cloud.random.random() < 0.5
    done = cloud.ask('PUT', f'os-lifecycle/trash/{server.id}',
                     {'server': {'held': held}}, admin=True)
    if done is not False:
        server.held = bool(held and done)


@operation(2)
def switch_attachments(cloud):
    cloud.releases = cloud.random.random() < 0.7
    with cloud.faults.suspended():
        model.require(cloud.ask(
            'PUT', f'os-lifecycle/retentions/{orphans.PROJECT}',
            {'retention': {
                'attachments': 'release' if cloud.releases else 'keep'}},
            admin=True, headers=LATEST), 'The switch was refused')


@operation(2)
def change_quota(cloud):
    cloud.set_quota(cloud.random.choice((-1, -1, -1, 0, 1, 2)))


@operation(2)
def switch_offload_after(cloud):
    seconds = 0 if conf.CONF.lifecycle.trash_offload_after else 1
    cloud.note('trash_offload_after:', seconds)
    cloud.configure(trash_offload_after=seconds)


# Stop

@operation(7, ON_HOST)
def offload(cloud, server):
    cloud.action(
        server, 'os-stop', headers=base.VERSION_HEADER, body={
            'lifecycle:mode': 'offload', 'lifecycle:accept_loss': True})


def _change(cloud, server, **settings):
    return cloud.ask('PUT', server.settings_path, {'server': settings},
                     admin=not cloud.faults.enabled, headers=LATEST)


@operation(2, (*ON_HOST, 'error', 'shelved', OFFLOADED, 'soft-delete'))
def protect(cloud, server):
    if _change(cloud, server, protected=True):
        server.protected = True


@operation(5, (*ON_HOST, 'error', 'shelved', OFFLOADED))
def unprotect(cloud, server):
    if _change(cloud, server, protected=False) is not False:
        if server.protected and not cloud.SHARED_STORAGE and (
                server.row.host in cloud.fenced):
            # A job that may lose disks can be waiting for it.
            _give_up_disk(server)
        server.protected = False


@operation(2, (*ON_HOST, OFFLOADED))
def schedule(cloud, server):
    server.scheduled |= _change(cloud, server, schedule={
        'stop': '*/2 * * * *', 'start': '1-59/2 * * * *'}) is not False
    cloud.configure(stop_mode=cloud.random.choice(('retain', 'offload')))


@operation(1, (*ON_HOST, OFFLOADED))
def unschedule(cloud, server):
    if _change(cloud, server, schedule=None):
        server.scheduled = False


# Evacuation

@operation(8)
def fence_and_evacuate(cloud):
    if not cloud.faults.dead:
        return
    host = cloud.random.choice(sorted(cloud.faults.dead))
    if host not in cloud.fenced:
        cloud.force_down(host)
        cloud.fenced.add(host)
    accept = cloud.random.random() < 0.5
    if cloud.ask('POST', 'os-lifecycle/evacuations', admin=True, body={
        'evacuation': {'host': host, 'accept_disk_loss': accept},
    }) is not False and accept and not cloud.SHARED_STORAGE:
        for server in cloud.living:
            if server.row.host == host and not server.protected:
                _give_up_disk(server)
    workers(cloud)


def _give_up_disk(server):
    if not server.root_volume:
        server.data, server.replaced = None, {}


@operation(0.5)
def cancel_job(cloud):
    for job in cloud.call('GET', 'os-lifecycle/evacuations?limit=1')[
            'evacuations']:
        cloud.ask('DELETE', f'os-lifecycle/evacuations/{job["id"]}',
                  admin=True)


# Deleted owners

@operation(1)
def delete_or_recreate_owner(cloud):
    if cloud.keystone.has('user', orphans.ALICE):
        cloud.keystone.delete('user', orphans.ALICE)
    else:
        cloud.keystone.add('user', orphans.ALICE)
    cloud.ask('POST', orphans.SCANS, {}, admin=True)
    workers(cloud)


@operation(3, (*ON_HOST, 'shelved_offloaded'))
def handle_orphan(cloud, server):
    if cloud.keystone.has('user', orphans.ALICE):
        return
    for order in cloud.random.choice((
        ['quarantine'], ['quarantine', 'approve'], ['release'],
    )):
        done = cloud.ask('POST', f'{orphans.ORPHANS}/{server.id}/action',
                         {order: None}, admin=True)
        server.approved |= order == 'approve' and done is not False


# Time, services and hosts

@operation(12)
def workers(cloud):
    with cloud.faults.because_of(None):
        for host, service in cloud.services().items():
            def work(service=service):
                cloud.run_workers_of(service)

            if not cloud.faults.enabled or cloud.random.random() > 0.1:
                work()
            elif cloud.faults.crashes(work):
                cloud.after_crash(host)


@operation(1.5)
def novas_periodic_tasks(cloud):
    context = nova_context.get_admin_context()
    for host in sorted(set(cloud.HOSTS) - cloud.faults.dead):
        manager = cloud.computes[host].manager
        # It holds this lock while it hands work to what is now its own thread.
        manager._syncs_in_progress_lock = threading.RLock()
        for name in (
            '_sync_power_states', '_poll_shelved_instances',
            '_cleanup_running_deleted_instances', '_reclaim_queued_deletes',
            'update_available_resource',
        ):
            try:
                getattr(manager, name)(context)
            except Exception as error:
                cloud.note(name, 'failed on', host, repr(error))


@operation(4)
def jump_the_clock(cloud):
    (seconds,) = cloud.random.choices((400, 4000, base.DAY), (3, 2, 1))
    cloud.note(seconds, 's')
    cloud.advance(seconds)


@operation(3)
def deliver_late_casts(cloud):
    cloud.faults.release(lambda message: cloud.random.random() < 0.5)


@operation(2.5)
def kill_host(cloud):
    if cloud.may_lose_a_host():
        cloud.cut_power(cloud.random.choice(
            sorted(set(cloud.HOSTS) - cloud.faults.dead)))


@operation(4)
def bring_host_back(cloud):
    if cloud.faults.dead:
        cloud.bring_back(cloud.random.choice(sorted(cloud.faults.dead)))


@operation(1)
def restart_service(cloud):
    cloud.restart(cloud.random.choice(list(cloud.services())))


@operation(8)
def outage(cloud):
    """Begin one, or end the one that there is."""
    begin = not cloud.faults.failing and cloud.random.random() < 0.5
    cloud.faults.failing = {cloud.random.choice(
        faults.SERVICES * 2 + faults.HYPERVISOR)} if begin else set()
    cloud.note('failing:', *cloud.faults.failing)

# SPDX-License-Identifier: Apache-2.0
"""What must hold. To add to it, write a function like these."""

import collections

from nova import objects

from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.rebuild import store as rebuilds
from nova_lifecycle.tests.functional import test_metrics
from nova_lifecycle.tests.simulation import model
from nova_lifecycle.tests.simulation import operations
from nova_lifecycle.trash import entry
from nova_lifecycle.trash_offload import state as offload

require = model.require

#: Checked after each step.
ALWAYS = []
#: Checked once faults have stopped, and the runbook has been followed.
AT_REST = []


def _accountable(cloud):
    """Return the servers that Nova is not known to leak for."""
    return [each for each in cloud.servers if not each.nova_may_leak]


@ALWAYS.append
def the_trash_has_no_back_door(cloud):
    for server in cloud.living:
        if server.in_trash and not server.purge_at:
            require(server.approved or server.doomed,
                    f'{server} went to the trash unasked')
            server.purge_at = cloud.faults.now + operations.RETENTION
        elif server.purge_at and not server.in_trash and not server.doomed:
            require(server.restoring, f'{server} left the trash unasked')
            require(server.scheduled or not (
                server.stays_off and cloud.guests(server)),
                    f'{server} runs, though it was to be restored stopped')
            server.purge_at, server.restoring, server.held = None, False, False


@ALWAYS.append
def no_disk_is_gone_before_its_time(cloud):
    storage = cloud.storage
    copies = {*storage.disks.values(), *cloud.on_volumes.values(), *(
        data for image_id, data in storage.snapshots.items()
        if cloud.glance.images.get(image_id, {}).get('name', 'mine') != 'mine'
    )}
    for server in cloud.servers:
        if server.may_be_gone(cloud.faults.now):
            continue
        for data, until in server.replaced.items():
            require(data in copies or until <= cloud.faults.now,
                    f'A rebuild has not kept "{data}"')
        if server.data is None:
            continue
        require(server.row, f'{server} is deleted')
        require(server.root_volume not in cloud.deleted_volumes,
                f'The root volume of {server} is deleted')
        require(server.data in copies,
                f'No disk or snapshot holds "{server.data}"')


@ALWAYS.append
def protection_holds(cloud):
    """The operations also never give up a protected server's data."""
    for server in cloud.servers:
        row = server.row
        require(not server.protected or (
            row and row.disable_terminate and not server.in_trash and
            row.task_state != 'deleting'), f'{server} is not protected')


@ALWAYS.append
def each_scheduled_time_fires_once(cloud):
    fired = collections.Counter(
        (said['uuid'], said['detail']['due_at'])
        for event in cloud.events('lifecycle.schedule.fired')
        if (said := event['payload']['nova_object.data']))
    require(set(fired.values()) <= {1}, f'{fired.most_common(1)} fired again')


@ALWAYS.append
def no_guest_runs_on_two_hosts(cloud):
    for server in cloud.servers:
        hosts = cloud.guests(server)
        require(len(hosts) < 2, f'{server} runs on {hosts}')


@ALWAYS.append
def a_guest_boots_with_its_data(cloud):
    for server in cloud.living:
        row = server.row
        if (row.vm_state, row.task_state) == ('active', None) and (
            cloud.guests(server) == [row.host] and server.data and
            not server.doomed
        ):
            found = dict.get(*cloud.root_disk(server))
            require(found == server.data,
                    f'{server} runs with "{found}", not "{server.data}"')


@ALWAYS.append
def a_released_server_is_gone(cloud):
    for server in cloud.living:
        if server.is_released:
            held = [
                *(id for id, port in cloud.network.ports.items()
                  if port.get('device_id') == server.id),
                *(id for id in server.kept_volumes
                  if server in cloud.holders_of(id))]
            require(server.nova_may_leak or not held,
                    f'{server} is released, but has {held}')
            status = cloud.request('GET', server.path).status_code
            require(status == 404, f'{server} is released, but is a {status}')


@ALWAYS.append
def nothing_is_taken_from_a_server(cloud):
    for server in cloud.servers:
        for id in filter(None, (server.own_port, *server.kept_volumes)):
            require(id not in cloud.deleted_volumes and (
                id != server.own_port or id in cloud.network.ports
            ), f"The user's {id}, of {server}, is deleted")
            had, has = cloud.holders.get(id), cloud.holders_of(id)
            require(len(has) < 2, f'{has} all have {id}')
            require(not had or has == [had] or had.doomed or had.in_trash or
                    not had.row or (had.rebuilt and not has),
                    f'{had} has lost {id} to {has}')
            cloud.holders[id] = has[0] if has else None


def the_trash_keeps_its_bound(cloud):
    """Past it, each server on a host has one of the manual's reasons."""
    on_hosts = [each for each in cloud.living
                if each.in_trash and each.row.host]
    if not (0 <= cloud.quota < len(on_hosts) or
            conf.CONF.lifecycle.trash_offload_after):
        return
    for server in on_hosts:
        row = server.row
        keys = cloud.instance({'id': server.id}).system_metadata
        require(
            keys.get(entry.PREVIOUS_STATE) in (
                'error', 'rescued', 'resized', 'shelved',
                'shelved_offloaded') or
            'shelved_image_id' in keys or row.locked_by == 'admin' or
            row.terminated_at or
            keys.get(offload.RETRY_AT, '') > clock.to_text(clock.after(-1000)),
            f'{server} is still on a host, with {on_hosts}')


def _lacks(cloud, server, id):
    """Whether a restore has said, for a good reason, that it lacks it."""
    return any(
        (id is None or id in line) and (
            id in cloud.taken or 'did not answer' in line)
        for event in cloud.events('lifecycle.trash.incomplete')
        if (said := event['payload']['nova_object.data'])['uuid'] == server.id
        for line in said['missing'])


@AT_REST.append
def every_server_runs(cloud):
    for server in cloud.living:
        row = server.row
        require((row.vm_state, row.task_state, cloud.guests(server)) ==
                ('active', None, [row.host]), f'{server} is stranded')


@AT_REST.append
def placement_agrees(cloud):
    hosts = {cloud._get_provider_uuid_by_host(host): host
             for host in cloud.HOSTS}
    held = {}
    for provider, host in hosts.items():
        for consumer in cloud.placement.get(
            f'/resource_providers/{provider}/allocations',
        ).body['allocations']:
            held.setdefault(consumer, []).append(host)
    for server in _accountable(cloud):
        found = [host for consumer in (server.id, *(
            each.uuid for each in objects.MigrationList.get_by_filters(
                cloud.ctxt.elevated('yes'), {'instance_uuid': server.id})
        )) for host in held.get(consumer, ())]
        require(found == ([server.row.host] if server.row else []),
                f'Placement holds room for {server} on {found}')


@AT_REST.append
def neutron_agrees(cloud):
    for server in _accountable(cloud):
        found = {port['id']: port.get('binding:host_id')
                 for port in cloud.ports({'id': server.id})}
        require(all(server.row and host == server.row.host
                    for host in found.values()),
                f'{server} has ports on {found}')
        made = len(found.keys() - {server.own_port})
        require(not server.row or made == server.has_port or (
            not made and _lacks(cloud, server, None)
        ), f'{server} has {made} ports of its own')
        require(not (server.row and server.own_port) or
                server.own_port in found or
                _lacks(cloud, server, server.own_port),
                f"{server} has lost its user's port")


@AT_REST.append
def cinder_agrees(cloud):
    for server in _accountable(cloud):
        for id in filter(None, (server.root_volume, server.own_volume)):
            found = [
                (each['connector'] or {}).get('host')
                for each in cloud.cinder.volume_to_attachment[id].values()
                if each['instance_uuid'] == server.id]
            require(found == ([server.row.host] if server.row else []) or (
                not found and id == server.own_volume and
                _lacks(cloud, server, id)
            ), f'{server} has attachments of {id} on {found}')
        if server.root_volume and not (server.row or server.keeps_root):
            require(server.root_volume in cloud.deleted_volumes,
                    f'The root volume of {server} is left')


@AT_REST.append
def glance_agrees(cloud):
    names = {f'{server}-shelved' for server in _accountable(cloud)}
    kept = {copy.image_id for server in cloud.living
            for copy in rebuilds.of_server(cloud.ctxt, server.id)
            if copy.expires_at > clock.after(-1000)}
    left = [image['name'] for image in cloud.glance.images.values()
            if image['id'] not in kept and (
                image['name'] in names or image.get('os_hidden') or
                image.get('protected'))]
    require(not left, f'Glance still has {left}')


@AT_REST.append
def quota_agrees(cloud):
    used = cloud.call('GET', 'limits', api=cloud.alice)['limits']['absolute']
    require(used['totalInstancesUsed'] == len(cloud.living),
            f'Quota counts {used["totalInstancesUsed"]} servers')
    for server in cloud.living:
        mapping = objects.InstanceMapping.get_by_instance_uuid(
            cloud.ctxt, server.id)
        require(not mapping.queued_for_delete,
                f'The API database counts {server} as deleted')


@AT_REST.append
def the_metrics_raise_no_alarm(cloud):
    found = test_metrics.scrape(cloud)
    alarms = {name: found[name] for name in (
        'trash_servers', 'trash_failing_purges', 'stuck_offloads',
        'hosts_down_with_servers') if found[name]}
    require(not alarms, f'The metrics say {alarms}')

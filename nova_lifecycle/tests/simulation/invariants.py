# SPDX-License-Identifier: Apache-2.0
"""What must hold. To add to it, write a function like these."""

from nova import objects

from nova_lifecycle.tests.functional import test_metrics
from nova_lifecycle.tests.simulation import model
from nova_lifecycle.tests.simulation import operations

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
            server.purge_at, server.restoring, server.held = None, False, False


@ALWAYS.append
def no_disk_is_gone_before_its_time(cloud):
    storage = cloud.storage
    copies = {*storage.disks.values(), *(
        data for image_id, data in storage.snapshots.items()
        if cloud.glance.images.get(image_id, {}).get('name', 'mine') != 'mine'
    )}
    for server in cloud.servers:
        if server.data is None or server.may_be_gone(cloud.faults.now):
            continue
        require(server.row, f'{server} is deleted')
        require(server.root_volume not in cloud.deleted_volumes,
                f'The root volume of {server} is deleted')
        require(server.root_volume or server.data in copies,
                f'No disk or snapshot holds "{server.data}"')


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
            not server.root_volume and not server.doomed
        ):
            found = cloud.storage.disks.get(
                cloud.storage.key(row.host, server.id))
            require(found == server.data,
                    f'{server} runs with "{found}", not "{server.data}"')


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
        found = [port.get('binding:host_id')
                 for port in cloud.ports({'id': server.id})]
        wanted = [server.row.host] if server.row and server.has_port else []
        require(found == wanted, f'{server} has ports on {found}')


@AT_REST.append
def cinder_agrees(cloud):
    for server in _accountable(cloud):
        found = [
            (each['connector'] or {}).get('host') for each in
            cloud.cinder.volume_to_attachment[server.root_volume].values()]
        wanted = [server.row.host] if server.row and server.root_volume else []
        require(found == wanted, f'{server} has attachments on {found}')
        if server.root_volume and not server.row:
            require(server.root_volume in cloud.deleted_volumes,
                    f'The root volume of {server} is left')


@AT_REST.append
def glance_agrees(cloud):
    names = {f'{server}-shelved' for server in _accountable(cloud)}
    left = [image['name'] for image in cloud.glance.images.values()
            if image['name'] in names or image.get('os_hidden')]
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

# SPDX-License-Identifier: Apache-2.0
"""The operations and invariants of transfers.

A change of user meets every other step. The model knows one project, so a
server that leaves it does so within one step, among faults and rival calls,
and is then brought back.
"""

from keystoneauth1 import exceptions as ks_exceptions
from nova import objects

from nova_lifecycle import states
from nova_lifecycle.tests.functional.orphans import base as orphans
from nova_lifecycle.tests.functional.orphans import keystone
from nova_lifecycle.tests.functional.transfer import base
from nova_lifecycle.tests.functional.transfer import services
from nova_lifecycle.tests.simulation import invariants
from nova_lifecycle.tests.simulation import model
from nova_lifecycle.tests.simulation import operations
from nova_lifecycle.tests.simulation import runbook
from nova_lifecycle.transfer import store

ALL = operations.ALL
_STATES = ('active', 'stopped', 'shelved', operations.OFFLOADED, 'soft-delete')
_TROUBLE = ('workers', 'workers', 'workers', 'outage', 'kill_host',
            'restart_service', 'deliver_late_casts', 'novas_periodic_tasks')
#: What is tried on a server that a transfer holds.
_RIVALS = ('os-start', 'delete', 'reboot', 'restore', 'reset_state', 'migrate',
           'shelve', 'unshelve', 'resize')


def set_up(cloud):
    cloud.keystone.add_member(base.OLD, base.BOB)
    cloud.keystone.add_member(base.NEW, base.CAROL)
    networks = cloud.useFixture(services.OwnedNetworks(cloud.network))
    networks.share(cloud.neutron.network_1['id'])
    cloud.owned = cloud.useFixture(services.OwnedVolumes(cloud, base.OLD))

    def before(name):
        cloud.faults._count_down()
        if 'cinder' in cloud.faults.failing:
            raise ks_exceptions.ConnectFailure()

    cloud.owned.before = before


def _ask(cloud, server, user_id, project_id):
    return cloud.ask(
        'POST', f'{server.settings_path}/action',
        {'transfer': {'user_id': user_id, 'project_id': project_id}},
        admin=True, headers=operations.LATEST)


@operations.operation(1.5, (*operations.ON_HOST, *_STATES))
def transfer_to_a_colleague(cloud, server):
    _ask(cloud, server, base.BOB if server.row.user_id == orphans.ALICE
         else orphans.ALICE, base.OLD)


def _finish(cloud):
    for _pass in range(8):
        if not store.under_way(cloud.ctxt):
            return
        cloud.advance(130)
        cloud.perform(ALL['workers'])
    model.require(False, f'{store.under_way(cloud.ctxt)} does not end')


runbook.FIRST.append(_finish)


def _mend(cloud):
    for host in sorted(cloud.faults.dead):
        cloud.bring_back(host)
    cloud.faults.release()
    cloud.faults.flush()


def _addresses(cloud, server):
    return {port['mac_address']: port['fixed_ips']
            for port in cloud.ports({'id': server.id})}


def _check_whole(cloud, server, addresses):
    project_id = server.row.project_id
    ports = cloud.ports({'id': server.id})
    model.require(_addresses(cloud, server) == addresses and all(
        port['tenant_id'] == project_id for port in ports
    ), f'{server} of {project_id} has {ports}, and had {addresses}')
    for id in filter(None, (server.root_volume, server.own_volume)):
        if server in cloud.holders_of(id):
            found = cloud.owned.owners[id], cloud.owned.status(id)
            model.require(
                found[0] == project_id and found[1] in ('in-use', 'reserved'),
                f'The volume {id} of {server} is {found}')


@operations.operation(2, _STATES)
def transfer_there_and_back(cloud, server):
    # What is released is anyone's, and a schedule acts between two transfers.
    if (server.is_released or server.scheduled or server.nova_may_leak or
            server.doomed or server.approved or
            store.of_server(cloud.ctxt, server.id) or
            not cloud.keystone.has('user', server.row.user_id) or
            not cloud.keystone.has('project', base.OLD) or
            any(other.own_port == server.own_port for other in cloud.servers
                if server.own_port and other is not server)):
        return
    user_id = server.row.user_id
    with cloud.faults.suspended():
        addresses = _addresses(cloud, server)
    _ask(cloud, server, base.CAROL, base.NEW)
    if not store.of_server(cloud.ctxt, server.id):
        return
    # Its successor has another id, and the same MAC address.
    own_port, server.own_port = server.own_port, None
    mac = own_port and cloud.network.ports[own_port]['mac_address']
    for _step in range(6):
        cloud.perform(ALL[cloud.random.choice(_TROUBLE)])
        if server.row and states.is_in_transfer(server.row):
            cloud.perform(ALL[cloud.random.choice(_RIVALS)], server)
    with cloud.faults.suspended():
        _mend(cloud)
        _finish(cloud)
        cloud.look()  # A late cast may have ended it.
        quota = cloud.quota
        cloud.set_quota(-1)
        for _try in range(5):
            if server.row:
                _check_whole(cloud, server, addresses)
            if not server.row or server.row.project_id == base.OLD:
                break
            cloud.counts['transfers to another project'] += 1
            if server.row.vm_state == 'error':
                cloud.action(server, 'reboot', {'type': 'HARD'}, admin=True)
            elif not _ask(cloud, server, user_id, base.OLD):
                cloud.advance(400)
            cloud.perform(ALL['workers'])
            _finish(cloud)
        else:
            model.require(False, f'{server} cannot be transferred back')
        cloud.set_quota(quota)
    server.own_port = next((id for id, port in cloud.network.ports.items()
                            if port['mac_address'] == mac), None)
    model.require(bool(server.own_port) == bool(own_port),
                  f"The user's port of {server} is lost")


@invariants.ALWAYS.append
def only_a_transfer_holds_a_server(cloud):
    for server in cloud.living:
        model.require(
            not states.is_in_transfer(server.row) or
            store.of_server(cloud.ctxt, server.id),
            f'{server} is held, and no transfer has it')


@invariants.AT_REST.append
def all_records_name_one_owner(cloud):
    for server in cloud.living:
        room = cloud.placement.get(
            f'/allocations/{server.id}', version='1.28').body
        named = {(each.user_id, each.project_id) for each in (server.row, *(
            kind.get_by_instance_uuid(cloud.ctxt, server.id)
            for kind in (objects.InstanceMapping, objects.RequestSpec)))}
        model.require(len(named) == 1 and room.get(
            'project_id', server.row.project_id) == server.row.project_id,
            f'{server} has the owners {named}, and {room}')
    model.require(not cloud.owned.offers, 'A volume is still on offer')
    model.require(keystone.SERVICE not in cloud.keystone.roles[base.NEW],
                  'A borrowed role was kept')

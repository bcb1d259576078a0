# SPDX-License-Identifier: Apache-2.0
"""The operations and invariants of drains."""

from nova import objects

from nova_lifecycle.adapters.nova import migrate
from nova_lifecycle.evacuation.drain import records
from nova_lifecycle.evacuation import notifications
from nova_lifecycle.tests.simulation import invariants
from nova_lifecycle.tests.simulation import model
from nova_lifecycle.tests.simulation import operations
from nova_lifecycle.tests.simulation import runbook

DRAINS = 'os-lifecycle/drains'
ACTIVE = ('running', 'waiting')


def set_up(cloud):
    #: The hosts that a drain may have disabled.
    cloud.drained = set()
    cloud.reboots_allowed = False
    launch, about_job = migrate.launch, notifications.about_job

    def watched_launch(context, instance, migration, *args):
        cloud.counts[f'drain: {migration.migration_type}'] += 1
        model.require(
            migration.is_live_migration or cloud.reboots_allowed or
            instance.vm_state not in ('active', 'paused', 'suspended'),
            f'A drain reboots {instance.display_name} unasked')
        launch(context, instance, migration, *args)

    def watched_end(context, job, *args):
        if job.KIND == 'drain':
            cloud.counts[f'drain: {job.status}'] += 1
            if job.status == 'done' and not job.undoes:
                _check_deletable(cloud, job.host)
        about_job(context, job, *args)

    def converges(server_id):
        if cloud.faults.enabled and cloud.random.random() < 0.15:
            cloud.note('A live migration fails')
            return False
        return True

    cloud.stub_out(f'{migrate.__name__}.launch', watched_launch)
    cloud.stub_out(f'{notifications.__name__}.about_job', watched_end)
    cloud.storage.converges = converges


def _check_deletable(cloud, host):
    """These are the two questions that Nova's own delete asks."""
    model.require(
        not objects.InstanceList.get_count_by_hosts(cloud.ctxt, [host]) and
        not objects.MigrationList.get_in_progress_by_host_and_node(
            cloud.ctxt, host, host),
        f'The drain of {host} is done, but its service cannot be deleted')


def _jobs(cloud):
    return cloud.call('GET', DRAINS, headers=operations.LATEST)['drains']


def _options(cloud):
    options = {name: cloud.random.random() < 0.4
               for name in ('allow_reboot', 'confirm_resizes')}
    cloud.reboots_allowed |= options['allow_reboot']
    return options


def _get_on(cloud):
    for _pass in range(2):
        operations.workers(cloud)
        cloud.faults.flush()


def _enable(cloud, host):
    cloud.note(host, 'is enabled')
    with cloud.faults.suspended():
        (service,) = cloud.call(
            'GET', f'os-services?binary=nova-compute&host={host}')['services']
        cloud.call(
            'PUT', f'os-services/{service["id"]}', {'status': 'enabled'})
    cloud.drained.discard(host)


@operations.operation(5, (*operations.ON_HOST, 'soft-delete', 'shelved',
                          'error', 'resized', 'rescued'))
def drain(cloud, server):
    if host := server.row.host:
        if len(cloud.drained - {host}) > 1 or cloud.random.random() < 0.7:
            for other in sorted(cloud.drained - {host}):
                _enable(cloud, other)
        cloud.drained.add(host)
        cloud.ask('POST', DRAINS, {'drain': {'host': host, **_options(cloud)}},
                  admin=True, headers=operations.LATEST)
        _get_on(cloud)


@operations.operation(2)
def undo_drain(cloud):
    for job in _jobs(cloud)[:1]:
        cloud.ask('POST', f'{DRAINS}/{job["undoes"] or job["id"]}/action',
                  {'undo': _options(cloud)}, admin=True,
                  headers=operations.LATEST)
        _get_on(cloud)


@operations.operation(0.5)
def cancel_drains(cloud):
    for job in _jobs(cloud):
        if job['status'] in ACTIVE:
            cloud.ask('DELETE', f'{DRAINS}/{job["id"]}', admin=True,
                      headers=operations.LATEST)


@invariants.ALWAYS.append
def _keep_a_host_in_service(cloud):
    """An operator's part, as other operations count on room for a server."""
    living = set(cloud.HOSTS) - cloud.faults.dead - cloud.fenced
    if living <= cloud.drained:
        for host in sorted(living):
            _enable(cloud, host)


@runbook.FIRST.append
def end_drains(cloud):
    cancel_drains(cloud)
    for host in sorted(cloud.drained):
        _enable(cloud, host)
    for _pass in range(3):
        if not any(each['status'] == 'moving'
                   for job in _jobs(cloud) for each in job['servers']):
            break
        cloud.advance(400)
        cloud.perform(operations.ALL['workers'])
    cloud.reboots_allowed = False


@invariants.AT_REST.append
def every_move_has_ended(cloud):
    for job in _jobs(cloud):
        for each in job['servers']:
            model.require(each['status'] != 'moving', f'A drain has {each}')
    for server in cloud.living:
        model.require(
            records.KEY not in cloud.instance(
                {'id': server.id}).system_metadata,
            f'{server} still has the key of a drain')

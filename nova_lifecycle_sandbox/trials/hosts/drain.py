# SPDX-License-Identifier: Apache-2.0
"""Drain a host with guests in each state, and undo it. None may reboot."""

import sys

from nova_lifecycle_sandbox import console
from nova_lifecycle_sandbox import shapes
from nova_lifecycle_sandbox.trials import harness
from nova_lifecycle_sandbox.trials import servers

DRAINS = '/os-lifecycle/drains'
HEADER = dict.fromkeys(servers.VERSION_HEADER, '1.5')
TRASHED = 'SOFT_DELETED'
#: A job moves several servers, each as slowly as any step may be.
JOB_TIMEOUT = 3 * servers.TIMEOUT


def _run_job(
    cloud: servers.Cloud, report: harness.Report, path: str,
    body: servers.Json,
) -> servers.Json:
    job = cloud.admin.call('nova', 'POST', path, body, HEADER)['drain']
    told = set()

    def ended() -> servers.Json | None:
        now = cloud.admin.call(
            'nova', 'GET', f'{DRAINS}/{job["id"]}', None, HEADER)['drain']
        for each in now['servers']:
            line = (f'{each["name"]}: {each["status"]} '
                    f'({each["method"]}). {each["reason"] or ""}')
            if each['status'] != 'pending' and line not in told:
                told.add(line)
                report.step(line)
        return None if now['status'] in ('running', 'waiting') else now

    job = servers.wait_for('the job to end', ended, JOB_TIMEOUT)
    report.check('the job', job['status'], 'done')
    report.check('failed attempts', sum(
        each['failed_attempts'] for each in job['servers']), 0)
    return dict(job)


def _marks(cloud: servers.Cloud, server: servers.Server) -> tuple[object, ...]:
    """Return what must be the same on any host."""
    shown = server.show()
    deadline = shown['status'] == TRASHED and cloud.admin.get(
        'nova', server.trash_path)['server']['purge_at']
    return shown['status'], deadline, server.addresses()


def _make(
    cloud: servers.Cloud, host: str,
) -> dict[servers.Server, console.Boot]:
    made = {name: cloud.create(name, host=host)
            for name in ('running', 'stopped', 'trashed')}
    if cloud.settings.full:
        made['on-a-volume'] = cloud.create(
            'on-a-volume', host=host, on_volume=True)
        # Its delete will give up its root volume.
        made['released'] = cloud.create(
            'released', host=host, imageRef='', block_device_mapping_v2=[{
                'boot_index': 0, 'source_type': 'image', 'volume_size': 1,
                'uuid': cloud.image_id, 'destination_type': 'volume'}])
    boots = {server: server.next_boot() for server in made.values()}
    made['stopped'].stop('retain')
    made['stopped'].reach('SHUTOFF')
    made['trashed'].delete()
    made['trashed'].reach(TRASHED)
    if released := made.get('released'):
        project_id = released.show()['tenant_id']
        cloud.set_attachments(project_id, 'release')
        released.delete()
        released.reach(TRASHED)
        cloud.set_attachments(project_id, None)
    return boots


def _guests(
    cloud: servers.Cloud, server: servers.Server,
) -> dict[str, bool]:
    """Say of each host that has its guest whether it runs there."""
    return {host: found[server.id] for host in cloud.hosts
            if server.id in (found := cloud.services.guests(host))}


def trial(cloud: servers.Cloud, report: harness.Report) -> None:
    host = cloud.hosts[0]
    report.heading(f'Servers on {host}')
    boots = _make(cloud, host)
    marks = {server: _marks(cloud, server) for server in boots}
    for server, boot in boots.items():
        report.step(f'{server.name} is {marks[server][0]}, after boot '
                    f'{boot.number} on disk {boot.disk[:8]}')

    def check_all(back: bool) -> None:
        for server, before in marks.items():
            now = server.show()[servers.HOST]
            report.check(f'{server.name} is on {host}', now == host, back)
            report.check('its state, deadline and addresses',
                         _marks(cloud, server), before)
            report.check('its guests, and whether they run',
                         _guests(cloud, server), {now: before[0] == 'ACTIVE'})
            report.check(
                'hosts with room for it', len(server.allocations()), 1)

    report.heading(f'{host} is drained')
    job = _run_job(cloud, report, DRAINS, {'drain': {'host': host}})
    check_all(back=False)

    report.heading('The drain is undone')
    _run_job(cloud, report, f'{DRAINS}/{job["id"]}/action', {'undo': None})
    check_all(back=True)

    # The counter is on the disk, so it has also seen any boot in between.
    report.heading('One more boot of each must be its second')
    for server in boots:
        if marks[server][0] == 'ACTIVE':
            server.act('reboot', {'type': 'HARD'})
        else:
            server.act(
                'restore' if marks[server][0] == TRASHED else 'os-start')
    for server, boot in boots.items():
        now = server.next_boot(boot)
        report.check(f'{server.name}, its disk and boot',
                     (now.disk[:8], now.number),
                     (boot.disk[:8], boot.number + 1))

    report.heading(f'{host} is drained again, and its service deleted')
    path = f'/os-services/{cloud.admin.compute_services()[host]["id"]}'

    def delete() -> object:
        refused = servers.refusal(
            lambda: cloud.admin.call('nova', 'DELETE', path))
        return refused.status if refused else 204

    report.check('the delete before', delete(), 409)
    _run_job(cloud, report, DRAINS, {'drain': {'host': host}})
    cloud.sandbox.fail_compute(host)
    report.check('the delete after', delete(), 204)


def main() -> int:
    parser = harness.parser(
        'python -m nova_lifecycle_sandbox.trials.hosts.drain', __doc__)
    args = parser.parse_args()
    return harness.run(trial, args.sandbox, shapes.from_options(args), 2)


if __name__ == '__main__':
    sys.exit(main())

# SPDX-License-Identifier: Apache-2.0
"""Time a DELETE under ``release`` beside a stock delete, in one sandbox.

    .venv/bin/python tools/benchmarks/release.py [--full]

A retention of 0 leaves a delete to Nova. Each server has a port, and with
--full a volume too. Exits non-zero if the goal is missed.
"""

import statistics
import sys
import time

from nova_lifecycle_sandbox import shapes
from nova_lifecycle_sandbox.trials import harness
from nova_lifecycle_sandbox.trials import servers

PAIRS = 15
POLL = 0.05
LATEST = {'OpenStack-Nova-Lifecycle-API-Version': 'latest'}
RULES = {'stock': {'seconds': 0},
         'release': {'seconds': 3600, 'attachments': 'release'}}


def boot(cloud: servers.Cloud) -> str:
    fields = {'block_device_mapping_v2': [
        {'source_type': 'image', 'destination_type': 'local', 'boot_index': 0,
         'uuid': cloud.image_id, 'delete_on_termination': True},
        {'source_type': 'blank', 'destination_type': 'volume',
         'volume_size': 1},
    ]} if 'cinder' in cloud.settings.apis else {}
    path = f'/servers/{cloud.create("timed", **fields).id}'
    servers.wait_for('a boot', lambda: (
        cloud.member.get('nova', path)['server']['status'] == 'ACTIVE'))
    return path


def time_delete(cloud: servers.Cloud, side: str) -> float:
    path = boot(cloud)
    server = cloud.member.get('nova', path)['server']
    cloud.admin.call(
        'nova', 'PUT', f'/os-lifecycle/retentions/{server["tenant_id"]}',
        {'retention': RULES[side]}, LATEST)
    started = time.monotonic()
    cloud.member.call('nova', 'DELETE', path)
    while not servers.refusal(lambda: cloud.member.get('nova', path)):
        if time.monotonic() - started > servers.TIMEOUT:
            sys.exit(f'{path} has not gone.')
        time.sleep(POLL)
    taken = time.monotonic() - started
    if side == 'release':
        cloud.member.call('nova', 'POST', f'{path}/action',
                          {'forceDelete': None})
        servers.wait_for('the purge', lambda: not cloud.member.get(
            'nova', '/os-lifecycle/trash')['servers'])
    for volume in server['os-extended-volumes:volumes_attached']:
        cloud.member.call('cinder', 'DELETE', f'/volumes/{volume["id"]}')
    return taken


def trial(cloud: servers.Cloud, report: harness.Report) -> None:
    times: dict[str, list[float]] = {side: [] for side in RULES}
    for pair in range(PAIRS + 1):
        for side in sorted(RULES, reverse=bool(pair % 2)):
            times[side].append(time_delete(cloud, side))
    # The first pair warms the services up.
    stock, release = (statistics.median(times[side][1:]) for side in RULES)
    report.check(
        f'Until 404, median of {PAIRS}: {release:.2f} s against '
        f'{stock:.2f} s, a ratio of {release / stock:.2f}. Goal met',
        release <= stock, True)


if __name__ == '__main__':
    args = harness.parser('release', __doc__).parse_args()
    sys.exit(harness.run(trial, args.sandbox, shapes.from_options(args), 1))

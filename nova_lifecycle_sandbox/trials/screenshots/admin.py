# SPDX-License-Identifier: Apache-2.0
"""What an administrator sees."""

import contextlib

from nova_lifecycle_sandbox import browser as chromium
from nova_lifecycle_sandbox.trials.screenshots import stage as staging
from nova_lifecycle_sandbox.trials import servers

HOSTS = 'admin/lifecycle/hosts/'
#: Name, host, flavor, and the status in which it is shown.
_SERVERS = (
    ('web-1', 'host1', 'big', 'ACTIVE'),
    ('build-cache', 'host1', 'local', 'ACTIVE'),
    ('staging', 'host1', 'big', 'SHUTOFF'),
    ('web-2', 'host2', 'big', 'ACTIVE'),
    ('old-wiki', 'host2', 'big', 'SOFT_DELETED'),
    ('db', 'host3', 'big', 'ACTIVE'),
)


def _flavors(
    cloud: servers.Cloud, cleanup: contextlib.ExitStack,
) -> dict[str, str]:
    """Two that take an eighth of a host, which is enough to see."""
    (host,) = cloud.admin.call(
        'nova', 'GET', '/os-lifecycle/survival?host=host1', None,
        dict.fromkeys(servers.VERSION_HEADER, '1.5'))['hosts']
    size = {name: figures['total'] // 8
            for name, figures in host['capacity'].items()}
    ids = {}
    for name in ('big', 'local'):
        ids[name] = cloud.admin.create('nova', '/flavors', flavor={
            'name': name, 'vcpus': size['vcpus'], 'ram': size['memory_mb'],
            'disk': size['disk_gb']})['id']
        cleanup.callback(
            cloud.admin.call, 'nova', 'DELETE', f'/flavors/{ids[name]}')
    cloud.admin.call(
        'nova', 'POST', f'/flavors/{ids["local"]}/os-extra_specs',
        {'extra_specs': {'sandbox:local_disk': 'true'}})
    return ids


def take(stage: staging.Stage) -> None:
    cloud, browser = stage.cloud, stage.browser
    with contextlib.ExitStack() as cleanup:
        flavors = _flavors(cloud, cleanup)
        for name, host, flavor, status in _SERVERS:
            server = cloud.create(name, host=host, flavorRef=flavors[flavor])
            cleanup.callback(servers.purge, server)
            server.reach('ACTIVE')
            if status == 'SHUTOFF':
                server.act('os-stop')
            elif status == 'SOFT_DELETED':
                server.delete()
            server.reach(status)
        browser.sign_in('admin')
        browser.open(HOSTS)
        stage.shoot('admin-hosts', height=680)

        cleanup.callback(cloud.sandbox.recover_host, 'host1')
        cloud.sandbox.fail_host('host1')
        browser.open(HOSTS)
        browser.row_action('host1', 'Evacuate Host')
        browser.dialog('Disks at risk')
        stage.shoot('admin-evacuate', f'{chromium.DIALOG} .modal-content')

# SPDX-License-Identifier: Apache-2.0
"""What a member sees."""

from nova_lifecycle_sandbox.trials.screenshots import stage as staging
from nova_lifecycle_sandbox.trials import servers

_DIALOG = '#lifecycle_dialog .modal-content'


def take(stage: staging.Stage) -> None:
    cloud, browser = stage.cloud, stage.browser
    flavor = cloud.admin.create('nova', '/flavors', flavor={
        'name': 'scratch', 'vcpus': 1, 'ram': 128, 'disk': 1,
        'OS-FLV-EXT-DATA:ephemeral': 1})
    builder = cloud.create('builder', flavorRef=flavor['id'])
    deleted = [cloud.create(name) for name in ('staging', 'web-2', 'web-1')]
    for server in (builder, *deleted):
        server.reach('ACTIVE')
    for server in deleted:
        server.delete()
        server.reach('SOFT_DELETED')

    browser.sign_in('demo')
    browser.open('project/lifecycle_trash/')
    stage.shoot('trash', height=540)
    for name, action in (('delete', 'Delete Instance'),
                         ('stop', 'Shut Off Instance')):
        browser.open('project/instances/')
        browser.row_action(builder.id, action)
        stage.shoot(name, _DIALOG)

    servers.purge(builder, *deleted)
    cloud.admin.call('nova', 'DELETE', f'/flavors/{flavor["id"]}')

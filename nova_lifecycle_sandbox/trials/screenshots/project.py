# SPDX-License-Identifier: Apache-2.0
"""What a member sees."""

from nova_lifecycle_sandbox.trials.screenshots import stage as staging
from nova_lifecycle_sandbox.trials import servers


def take(stage: staging.Stage) -> None:
    cloud, browser = stage.cloud, stage.browser
    made = [cloud.create(name) for name in ('web', 'staging', 'build-cache')]
    for server in made:
        server.reach('ACTIVE')
    for server in made:
        server.delete()
        server.reach('SOFT_DELETED')
    browser.sign_in('demo')
    browser.open('project/lifecycle_trash/')
    stage.shoot('trash', height=560)
    servers.purge(*made)

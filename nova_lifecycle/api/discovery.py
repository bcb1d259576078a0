# SPDX-License-Identifier: Apache-2.0
"""``GET /os-lifecycle``: how a client learns that the cloud has the plugin."""

import webob

from nova_lifecycle.adapters import types
from nova_lifecycle.api import microversion
from nova_lifecycle.api import routing
from nova_lifecycle import conf
from nova_lifecycle.policies import base as policies


def show(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.DISCOVER)
    return {
        'version': {
            'min_version': microversion.to_text(microversion.MIN_VERSION),
            'max_version': microversion.to_text(microversion.MAX_VERSION),
        },
        'features': {
            'trash': conf.CONF.reclaim_instance_interval > 0,
            'evacuation': True,
            'stop_mode': True,
            'config_drive': True,
            'orphans': conf.has_credentials(),
        },
    }


ROUTES = [routing.Route('GET', '', show)]

# SPDX-License-Identifier: Apache-2.0
"""``GET /os-lifecycle``: how a client learns that the cloud has the plugin."""

from collections import abc

import webob

from nova_lifecycle.adapters import types
from nova_lifecycle.api import microversion
from nova_lifecycle.api import routing
from nova_lifecycle.policies import base as policies


def route(features: abc.Mapping[str, abc.Callable[[], bool]]) -> routing.Route:
    def show(req: webob.Request, context: types.Context) -> routing.Body:
        context.can(policies.DISCOVER)
        return {
            'version': {
                'min_version': microversion.to_text(microversion.MIN_VERSION),
                'max_version': microversion.to_text(microversion.MAX_VERSION),
            },
            'features': {name: is_on() for name, is_on in features.items()},
        }

    return routing.Route('GET', '', show)

# SPDX-License-Identifier: Apache-2.0
"""``GET /os-lifecycle/survival``."""

import webob

from nova_lifecycle.adapters import types
from nova_lifecycle.api import inputs
from nova_lifecycle.api import routing
from nova_lifecycle.evacuation.survival import margin
from nova_lifecycle.policies import survival as policies


def show(req: webob.Request, context: types.Context) -> routing.Body:
    context.can(policies.SHOW)
    return {'hosts': margin.of_hosts(context, inputs.query(req).get('host'))}


ROUTES = [
    routing.Route('GET', '/survival', show, params=('host',), since=(1, 5))]

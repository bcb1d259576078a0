# SPDX-License-Identifier: Apache-2.0
"""Give a server to another user or project."""

from nova_lifecycle import conf
from nova_lifecycle.runtime import feature
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.transfer import api
from nova_lifecycle.transfer import hooks
from nova_lifecycle.transfer import on_host
from nova_lifecycle.transfer import workers

FEATURE = feature.Feature(
    name='transfer',
    is_on=conf.has_credentials,
    routes=api.ROUTES,
    actions={'transfer': feature.Action(
        api.transfer, api.OPTIONS, since=api.SINCE, takes_trashed=True)},
    guards=hooks.GUARDS,
    method_hooks=hooks.METHODS,
    endpoints={runtime.COMPUTE: on_host.Endpoint,
               runtime.CONDUCTOR: workers.ConductorEndpoint},
    workers=(workers.Transfers,),
    gauges=workers.GAUGES)

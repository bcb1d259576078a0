# SPDX-License-Identifier: Apache-2.0
"""The trash: DELETE is deferred, and can be undone."""

from nova_lifecycle.runtime import feature
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.trash import api
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import explain
from nova_lifecycle.trash import gaps
from nova_lifecycle.trash import hooks
from nova_lifecycle.trash import metrics
from nova_lifecycle.trash import remains
from nova_lifecycle.trash import retention
from nova_lifecycle.trash import workers

FEATURE = feature.Feature(
    name='trash',
    is_on=retention.trash_is_on,
    routes=api.ROUTES,
    guards=hooks.GUARDS,
    handlers=hooks.HANDLERS,
    action_options=hooks.OPTIONS,
    method_hooks=hooks.METHODS,
    explain=explain.explain,
    endpoints={runtime.COMPUTE: remains.Endpoint},
    gauges=metrics.GAUGES,
    workers=(workers.Reclaim, workers.Sweep),
    metadata_keys=(
        *entry.KEYS, entry.LACKS_ROOT, entry.TO_CONNECT, gaps.KEY))

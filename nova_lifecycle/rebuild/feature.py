# SPDX-License-Identifier: Apache-2.0
"""A rebuild that keeps the old disk and can be undone, or needs no host."""

from nova_lifecycle import conf
from nova_lifecycle.rebuild import api
from nova_lifecycle.rebuild import begin
from nova_lifecycle.rebuild import copies
from nova_lifecycle.rebuild import hooks
from nova_lifecycle.rebuild import keep
from nova_lifecycle.rebuild import workers
from nova_lifecycle.runtime import feature
from nova_lifecycle.runtime import workers as runtime

FEATURE = feature.Feature(
    name='undo_rebuild',
    is_on=lambda: bool(conf.CONF.lifecycle.rebuild_retention),
    routes=api.ROUTES,
    settings={'undo_rebuild_until': feature.Setting(copies.undo_until)},
    actions={'undo_rebuild': feature.Action(
        begin.undo, {'copy_id': {'type': 'string', 'format': 'uuid'}})},
    after=hooks.AFTER,
    method_hooks=hooks.METHODS,
    endpoints={runtime.COMPUTE: hooks.HostEndpoint,
               runtime.CONDUCTOR: hooks.ConductorEndpoint},
    workers=(workers.Sweep,),
    metadata_keys=(keep.KEEPING, keep.REPLACING))

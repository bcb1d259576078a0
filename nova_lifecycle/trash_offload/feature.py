# SPDX-License-Identifier: Apache-2.0
"""Keep the trash from filling the hosts."""

from nova_lifecycle.runtime import feature
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.trash_offload import hooks
from nova_lifecycle.trash_offload import offload_on_host
from nova_lifecycle.trash_offload import state
from nova_lifecycle.trash_offload import workers

FEATURE = feature.Feature(
    after=hooks.AFTER,
    method_hooks=hooks.METHODS,
    endpoints={runtime.COMPUTE: offload_on_host.Endpoint},
    workers=(workers.Sweep,),
    metadata_keys=state.KEYS)

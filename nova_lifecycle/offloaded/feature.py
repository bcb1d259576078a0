# SPDX-License-Identifier: Apache-2.0
"""An offloaded server takes the calls that a stopped one takes."""

from nova_lifecycle.offloaded import hooks
from nova_lifecycle.offloaded import images
from nova_lifecycle.offloaded import workers
from nova_lifecycle.runtime import feature
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.stop import service as stop

FEATURE = feature.Feature(
    settings={'offloaded': feature.Setting(
        lambda context, instance: stop.is_offloaded(instance))},
    method_hooks=hooks.METHODS,
    endpoints={runtime.CONDUCTOR: images.Endpoint},
    workers=(workers.Recovery,))

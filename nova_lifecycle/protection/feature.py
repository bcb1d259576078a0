# SPDX-License-Identifier: Apache-2.0
"""Protection: nothing destroys a server's data until it is lifted."""

from nova_lifecycle.protection import api
from nova_lifecycle.protection import hooks
from nova_lifecycle.protection import protect
from nova_lifecycle.runtime import feature

FEATURE = feature.Feature(
    name='protection',
    routes=api.ROUTES,
    settings={'protected': feature.Setting(
        lambda context, instance: instance.disable_terminate,
        {'type': 'boolean'}, protect.prepare)},
    guards=hooks.GUARDS,
    method_hooks=hooks.METHODS)

# SPDX-License-Identifier: Apache-2.0
"""What Nova reports of a trashed server, for those who bill."""

from nova_lifecycle.runtime import feature
from nova_lifecycle.usage import hooks

FEATURE = feature.Feature(method_hooks=hooks.METHODS)

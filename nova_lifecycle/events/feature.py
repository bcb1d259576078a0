# SPDX-License-Identifier: Apache-2.0
"""The audit trail: who did what and when, kept beyond the server."""

from nova_lifecycle.events import api
from nova_lifecycle.events import workers
from nova_lifecycle.runtime import feature

FEATURE = feature.Feature(routes=api.ROUTES, workers=(workers.Keeper,))

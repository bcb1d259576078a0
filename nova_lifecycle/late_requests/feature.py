# SPDX-License-Identifier: Apache-2.0
"""A service drops each request that its server has outlived."""

from nova_lifecycle.late_requests import hooks
from nova_lifecycle.late_requests import workers
from nova_lifecycle.runtime import feature
from nova_lifecycle.runtime import hooks as doors

FEATURE = feature.Feature(
    guards={'reset_state': hooks.check_revert, doors.TRASH: hooks.check_trash},
    rpc_guard=hooks.guard_for,
    workers=(workers.AbandonedResizes,))

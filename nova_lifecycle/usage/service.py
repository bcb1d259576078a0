# SPDX-License-Identifier: Apache-2.0
"""What other features may ask of the usage report."""

from nova_lifecycle.adapters.nova import usage as nova_usage
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle.trash import service as trash
from nova_lifecycle.usage import hooks


def keep_hours(instance: types.Instance) -> None:
    """Keep in its project's report the hours of a server that leaves it."""
    gaps = instance.system_metadata.get(trash.GAPS)
    nova_usage.keep_hours(
        instance.obj_context, instance,
        hooks.deleted_at(instance) or clock.now(),
        {trash.GAPS: gaps} if gaps else {})

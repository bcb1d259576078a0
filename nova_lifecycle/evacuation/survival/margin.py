# SPDX-License-Identifier: Apache-2.0
"""Ask a scheduler which hosts the cloud could lose."""

from nova_lifecycle.adapters.nova import census
from nova_lifecycle.adapters.nova import in_scheduler
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation.survival import reasons
from nova_lifecycle.evacuation.survival import views
from nova_lifecycle import exceptions


def of_hosts(
    context: types.Context, only: str | None = None,
) -> list[views.Host]:
    mapped = census.mapped_hosts(context)
    if only is not None and only not in mapped:
        raise exceptions.NotFound(
            f'Compute host {only} could not be found. "openstack compute '
            f'service list" shows the names.')
    try:
        found = in_scheduler.call(context, 'play_losses', host=only)
    except exceptions.Unavailable:
        return [views.unknown(host, cell, reasons.SCHEDULER_AWAY)
                for host, cell in sorted(mapped.items())
                if only in (None, host)]
    if only is not None and not found:
        raise exceptions.NotFound(f'Host {only} has no compute service.')
    return found


def warning_for_drain(context: types.Context, host: str) -> str | None:
    """Say which hosts could be lost now, but not once this one is drained."""
    try:
        return in_scheduler.call(context, 'play_drain', host=host)
    except exceptions.Unavailable:
        return reasons.margin_unknown(host, reasons.SCHEDULER_AWAY)

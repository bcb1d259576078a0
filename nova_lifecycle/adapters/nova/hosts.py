# SPDX-License-Identifier: Apache-2.0
"""Whether compute hosts are alive."""

import enum

from nova import exception
from nova import objects
from nova import servicegroup

from nova_lifecycle.adapters import types


class HostState(enum.Enum):
    UP = 'up'
    #: Not heard from. It may only be cut off, with its guests still running.
    SILENT = 'silent'
    #: Forced down, or removed: someone vouches that it runs nothing.
    FENCED = 'fenced'


def state_of(context: types.Context, host: str) -> HostState:
    """Return the state of a host in the context's cell."""
    try:
        service = objects.Service.get_by_compute_host(context.elevated(), host)
    except exception.ComputeHostNotFound:
        return HostState.FENCED
    if service.forced_down:
        return HostState.FENCED
    if servicegroup.API().service_is_up(service):
        return HostState.UP
    return HostState.SILENT


def can_reach(context: types.Context, instance: types.Instance) -> bool:
    """Return whether the server has a host that would act on a cast."""
    return bool(instance.host) and (
        state_of(context, instance.host) is HostState.UP)

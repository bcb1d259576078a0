# SPDX-License-Identifier: Apache-2.0
"""Take a compute service out of scheduling, and put it back."""

from nova.compute import api as compute_api
from nova import objects

from nova_lifecycle.adapters import types


def _update(
    context: types.Context, host: str, disabled: bool, reason: str | None,
) -> None:
    service = objects.Service.get_by_compute_host(context, host)
    # An operator's own reason stays.
    if service.disabled != disabled:
        service.disabled, service.disabled_reason = disabled, reason
        compute_api.HostAPI().service_update(context, service)


def disable(context: types.Context, host: str, reason: str) -> None:
    _update(context, host, True, reason)


def enable(context: types.Context, host: str) -> None:
    _update(context, host, False, None)

# SPDX-License-Identifier: Apache-2.0
"""Send a versioned notification on Nova's topic."""

from __future__ import annotations

import typing as ty

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.runtime import payloads

if ty.TYPE_CHECKING:
    from nova_lifecycle.adapters import types

LOG = logging.getLogger(__name__)


def emit(
    context: types.Context,
    event: str,
    payload: payloads.LifecycleObject,
    *,
    error: bool = False,
) -> None:
    """Send ``lifecycle.<event>``. A failure never undoes what it reports."""
    payload.obj_reset_changes(recursive=True)
    try:
        rpc.notify(context, f'lifecycle.{event}', payload.obj_to_primitive(),
                   error=error)
    except Exception:
        LOG.exception('Could not send the notification lifecycle.%s', event)

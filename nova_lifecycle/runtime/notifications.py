# SPDX-License-Identifier: Apache-2.0
"""Send a versioned notification on Nova's topic."""

from oslo_log import log as logging
from oslo_versionedobjects import base

from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types

LOG = logging.getLogger(__name__)

# Gives a class its fields without adding it to the registry, which is global:
# Nova would take a registered class for one of its own.
versioned = base.VersionedObjectRegistry.objectify


@versioned
class LifecycleObject(base.VersionedObject):
    # The envelope that consumers of Nova's notifications already parse.
    OBJ_SERIAL_NAMESPACE = 'nova_object'
    OBJ_PROJECT_NAMESPACE = 'nova_lifecycle'


def emit(
    context: types.Context,
    event: str,
    payload: LifecycleObject,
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

# SPDX-License-Identifier: Apache-2.0
"""What a create does about a full trash, and a restore about a lost host."""

import typing as ty

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle.api import faults
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import hooks
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.stop import service as stop
from nova_lifecycle.trash import service as trash
from nova_lifecycle.trash_offload import bound

LOG = logging.getLogger(__name__)


def _create(call: hooks.Call) -> ty.Any:
    try:
        if trash.is_on():
            bound.check_create(call.context.project_id)
    except exceptions.TrashOverQuota:
        with faults.translated():
            raise
    except Exception:
        LOG.exception("Could not hold the project's trash to its quota")
    return call()


def _start(context: types.Context, restored: types.Instance) -> None:
    """Start it as its user would. The restore stands, whatever happens."""
    # Under another id, since it is another entry in the action log.
    context = contexts.renewed(context)
    try:
        if instance := servers.load(context, restored.uuid):
            hooks.guard('start', context, instance)
            stop.start_offloaded(context, instance)
    except Exception as error:
        LOG.warning('Restored, but not started: %r', error, instance=restored)
        with runtime.sparing('the action log'):
            action_log.record_failure(
                context, restored.uuid, context.request_id, 'lifecycle_start',
                f'Restored, but not started. {action_log.describe(error)}',
                conf.CONF.host)


AFTER: dict[str, hooks.Guard] = {hooks.RESTORED_OFFLOADED: _start}
METHODS: dict[str, hooks.MethodHook] = {'API.create': _create}

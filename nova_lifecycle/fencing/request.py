# SPDX-License-Identifier: Apache-2.0
"""Takes a request to fence a host. A conductor carries it out."""

import dataclasses

from oslo_log import log as logging
import oslo_messaging as messaging

from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.fencing import agents
from nova_lifecycle.fencing import devices
from nova_lifecycle.fencing import notifications
from nova_lifecycle.fencing import records
from nova_lifecycle.fencing import rules
from nova_lifecycle.fencing import store

LOG = logging.getLogger(__name__)

_ASK_TIMEOUT = 20
_TRIES = 5


class ConductorEndpoint:
    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        pass

    def why_not_fence(self, context: types.Context, name: str) -> str | None:
        """It changes nothing, so it does no harm if it comes a day late."""
        try:
            agents.levels(devices.load().entry(name))
        except devices.Unusable as error:
            return str(error)
        return None


def _require_device(context: types.Context, host: str) -> None:
    try:
        why_not = rpc.conductor(timeout=_ASK_TIMEOUT).call(
            context, 'why_not_fence', name=host)
    except messaging.MessagingException as error:
        LOG.warning('No conductor could read the fence devices: %s', error)
        raise exceptions.Unavailable(
            'No conductor that can fence a host is answering. Try again '
            'later.') from error
    if why_not:
        raise exceptions.NoFenceDevice(
            f'Host {host} cannot be fenced. {why_not} '
            f'{rules.BY_HAND.format(host=host)}')


def fence(context: types.Context, name: str) -> None:
    cell, host = hosts.find(context, name)
    _require_device(context, host.name)
    reason = f'User {context.user_id} asked for it.'
    # The row of a suspect host is written often.
    for _try in range(_TRIES):
        case = store.get(context, host.name) or records.Case(
            host.name, cell.cell_uuid)
        if case.is_requested:
            return
        if store.save(context, dataclasses.replace(
            case, fence_status=records.REQUESTED, fence_reason=reason,
            fence_user_id=context.user_id, fence_at=clock.now(),
            look_at=clock.now(),
        )):
            notifications.about_host(
                context, 'requested', host.name, records.FENCING, reason,
                context.user_id)
            return
    raise exceptions.Overtaken(
        f'A conductor is at work on host {host.name}. Try again.')

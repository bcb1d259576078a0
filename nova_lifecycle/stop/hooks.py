# SPDX-License-Identifier: Apache-2.0
"""Keep Nova's own calls from stranding an offloaded server."""

from nova_lifecycle.api import routing
from nova_lifecycle.stop import stranding


def _reset_state(request: routing.ServerRequest) -> bool:
    stranding.check_reset(request.instance)
    return False


def _needs_host(request: routing.ServerRequest) -> bool:
    stranding.check_has_host(request.instance)
    return False


def _start(request: routing.ServerRequest) -> bool:
    return stranding.bring_back(request.context, request.instance)


def _unshelve(request: routing.ServerRequest) -> bool:
    stranding.before_unshelve(request.context, request.instance)
    return False


SERVER_HOOKS: dict[str, routing.ServerHook] = {
    'reset_state': _reset_state,
    'reboot': _needs_host,
    'stop': _needs_host,
    'suspend': _needs_host,
    'start': _start,
    'resume': _start,
    'unshelve': _unshelve,
}

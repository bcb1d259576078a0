# SPDX-License-Identifier: Apache-2.0
"""The watch over the heartbeats, and the worker that acts on its cases."""

import threading

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.evacuation import service as evacuation
from nova_lifecycle.fencing import fence
from nova_lifecycle.fencing import store
from nova_lifecycle.fencing import watch
from nova_lifecycle.runtime import leases
from nova_lifecycle.runtime import workers as runtime

LOG = logging.getLogger(__name__)

#: How many hosts one conductor works on at once.
AT_ONCE = 16


class _Worker(runtime.Worker):
    interval_option = 'fence_poll_interval'

    @classmethod
    def period(cls) -> int:
        options = conf.CONF.lifecycle
        is_on = options.fence_automatic or options.fence_devices_file
        return super().period() if is_on else 0


class Watch(_Worker):
    exclusive = 'fencing'

    def run(self, context: types.Context) -> None:
        watch.look(context)


class Fences(_Worker):
    """Gives each host a thread, so that a dead BMC holds up no other."""

    def __init__(self, service: types.Service) -> None:
        super().__init__(service)
        self._threads: list[threading.Thread] = []

    def run(self, context: types.Context) -> None:
        self._threads = [each for each in self._threads if each.is_alive()]
        # Requests first, and then those that have waited longest.
        due = sorted(
            (case for case in store.due(context)
             if case.is_fencing or conf.CONF.lifecycle.fence_automatic),
            key=lambda case: (not case.is_fencing, case.look_at))
        runtime.for_each(
            [case.host for case in due[:AT_ONCE - len(self._threads)]],
            lambda host: self._start(contexts.renewed(context), host))

    def _start(self, context: types.Context, host: str) -> None:
        claim = store.claim(context, host, fence.claim_seconds())
        if claim and self.service.periodic_enable:
            thread = threading.Thread(
                target=_attempt, args=(context, claim), name='fence',
                daemon=True)
            thread.start()
            self._threads.append(thread)
        elif claim:
            # With no timer, whoever runs a pass is waiting for its outcome.
            _attempt(context, claim)


def _attempt(context: types.Context, claim: store.Claim) -> None:
    try:
        with runtime.sparing(f'host {claim.case.host}'):
            if fence.Attempt(context, claim).run():
                evacuation.start_automatic_jobs(context)
    except leases.Lost:
        LOG.info('The case of host %s has moved on', claim.case.host)

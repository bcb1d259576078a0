# SPDX-License-Identifier: Apache-2.0
"""What offload runs inside Nova's services."""

import functools

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.stop import idle
from nova_lifecycle.stop import recovery
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import state
from nova_lifecycle.stop import waiting


class _OffloadWorker(runtime.Worker):

    @property
    def interval(self) -> float:
        return conf.CONF.lifecycle.offload_poll_interval


class HostRecovery(_OffloadWorker):
    binary = runtime.COMPUTE

    def __init__(self, service: types.Service) -> None:
        super().__init__(service)
        self._recovery = recovery.Recovery(self.stopping, service.manager)

    def on_start(self, context: types.Context) -> None:
        self._recovery.run(context, starting_up=True)

    def run(self, context: types.Context) -> None:
        self._recovery.run(context)
        recovery.end_stalled(self.service.manager, context, self.stopping)


class OffloadSweep(_OffloadWorker):
    binary = runtime.CONDUCTOR

    def __init__(self, service: types.Service) -> None:
        super().__init__(service)
        self._recovery = recovery.Recovery(self.stopping)

    def on_start(self, context: types.Context) -> None:
        # In parallel and with a deadline: a cell that is down must not keep
        # the conductor from starting.
        cells.gather(
            context, functools.partial(self._recovery.run, starting_up=True))

    def run(self, context: types.Context) -> None:
        cells.for_each(context, self._recovery.run)
        snapshots.sweep(context, self.stopping)

    def on_stop(self) -> None:
        waiting.drop_all()


class IdleOffload(_OffloadWorker):
    binary = runtime.CONDUCTOR

    def run(self, context: types.Context) -> None:
        idle.offload_batch(context, self.stopping)


class OffloadEndpoint(runtime.Endpoint):
    binary = runtime.CONDUCTOR

    def unfinished_offloads(
        self, context: types.Context, host: str,
    ) -> list[str]:
        return recovery.query_unfinished(context, host)

    def record_action_failure(
        self, context: types.Context, **failure: str,
    ) -> None:
        action_log.record_failure(context, **failure)


WORKERS: list[type[runtime.Worker]] = [HostRecovery, OffloadSweep, IdleOffload]


ENDPOINTS: list[type[runtime.Endpoint]] = [OffloadEndpoint]


SYSTEM_METADATA_KEYS = [*state.KEYS, state.RETAIN, state.LEFTOVER]

# SPDX-License-Identifier: Apache-2.0
"""What stop runs inside Nova's services."""

from collections import abc
import functools

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.runtime import leases
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.stop import dead_host
from nova_lifecycle.stop import idle
from nova_lifecycle.stop import queries
from nova_lifecycle.stop import recovery
from nova_lifecycle.stop import snapshots
from nova_lifecycle.stop import waiting


class HostRecovery(recovery.Recovery):
    binary = runtime.COMPUTE
    #: No index leads to these servers, so they are looked for only once.
    _left: abc.Sequence[str] = ()

    def on_start(self, context: types.Context) -> None:
        self.recover_cell(context, starting_up=True)
        self._left = queries.left_on(context, self.service.host)

    def run(self, context: types.Context) -> None:
        self.recover_cell(context)
        recovery.end_stalled(self.manager, context)
        self._left = dead_host.remove_remains(
            self.manager, context, self._left)


class OffloadSweep(recovery.Recovery):
    exclusive = 'offload-sweep'

    def on_start(self, context: types.Context) -> None:
        # In parallel and with a deadline: a cell that is down must not keep
        # the conductor from starting.
        cells.gather(
            context, functools.partial(self.recover_cell, starting_up=True))

    def run(self, context: types.Context) -> None:
        runtime.for_each_cell(context, self.recover_cell)
        snapshots.sweep(context)

    def on_stop(self, context: types.Context) -> None:
        waiting.drop_all()


class IdleOffload(runtime.Worker):
    interval_option = 'offload_poll_interval'

    def run(self, context: types.Context) -> None:
        options = conf.CONF.lifecycle
        # A look at flavors alone must not hold up a conductor with the option.
        name = 'idle-offload' if options.idle_offload_after else 'idle-flavors'
        # The lease is left to lapse, which spaces the batches.
        if leases.Named(name).hold(context, options.idle_offload_interval):
            idle.offload_batch(context)

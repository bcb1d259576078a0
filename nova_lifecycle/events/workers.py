# SPDX-License-Identifier: Apache-2.0
"""Collect the events that wait in cells, and drop those past their time."""

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import outbox
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.events import store
from nova_lifecycle.runtime import audit
from nova_lifecycle.runtime import workers as runtime

BATCH = 500


class Keeper(runtime.Worker):
    interval_option = 'trash_poll_interval'
    exclusive = 'events'

    def run(self, context: types.Context) -> None:
        # With cell0, where a request that reaches no cell leaves its events.
        runtime.for_each(cells.all_cells(context),
                         lambda cell: _collect(cells.target(context, cell)))
        if seconds := conf.CONF.lifecycle.event_retention:
            while runtime.may_go_on() and store.prune(
                    context, clock.after(-seconds), BATCH) == BATCH:
                pass


def _collect(cell: types.Context) -> None:
    stored = BATCH
    while stored == BATCH and runtime.may_go_on():
        stored = 0
        for key, event in outbox.waiting(cell, BATCH).items():
            with runtime.sparing(f'event {key}'):
                audit.store(cell, event)
                outbox.remove(cell, key)
                stored += 1

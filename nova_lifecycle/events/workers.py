# SPDX-License-Identifier: Apache-2.0
"""Collect the events that wait in cells, and drop those past their time."""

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
        runtime.for_each_cell(context, _collect)
        if seconds := conf.CONF.lifecycle.event_retention:
            while runtime.may_go_on() and store.prune(
                    context, clock.after(-seconds), BATCH) == BATCH:
                pass


def _collect(cell: types.Context) -> None:
    while runtime.may_go_on() and (events := outbox.waiting(cell, BATCH)):
        for key, event in events.items():
            audit.store(cell, event)
            outbox.remove(cell, key)

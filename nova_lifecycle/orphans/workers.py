# SPDX-License-Identifier: Apache-2.0
"""What the orphans feature runs inside nova-conductor."""

from nova_lifecycle.adapters import keystone_events
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.orphans import scan_queue
from nova_lifecycle.orphans import steps
from nova_lifecycle.runtime import workers as runtime


class OrphanWorker(runtime.Worker):
    """Each has its own thread: a long scan or a slow cell delays no step."""

    interval_option = 'orphan_poll_interval'

    @classmethod
    def period(cls) -> int:
        return super().period() if conf.has_credentials() else 0


class Scans(OrphanWorker):

    _listener: keystone_events.Listener | None = None

    def on_start(self, context: types.Context) -> None:
        if (conf.has_credentials() and
                conf.CONF.lifecycle.orphan_keystone_topics):
            self._listener = keystone_events.Listener(self._on_event)

    def on_stop(self, context: types.Context) -> None:
        if self._listener:
            self._listener.stop()

    @staticmethod
    def _on_event(kind: str, operation: str, entity_id: str) -> None:
        scan_queue.on_keystone_event(
            contexts.admin(), kind, operation, entity_id)

    def run(self, context: types.Context) -> None:
        scan_queue.request_if_due(context)
        scan_queue.run_queue(context)


class Watch(OrphanWorker):
    """Notices, between scans, that an orphan was deleted or restored."""

    interval_option = 'trash_poll_interval'
    exclusive = 'orphan-watch'
    _marker: str | None = None

    def run(self, context: types.Context) -> None:
        self._marker = steps.watch(context, self._marker)


class Steps(OrphanWorker):

    def run(self, context: types.Context) -> None:
        steps.Pass(context).run()

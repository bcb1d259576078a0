# SPDX-License-Identifier: Apache-2.0
"""What the orphans feature runs inside nova-conductor."""

from nova_lifecycle.adapters import keystone_events
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.orphans import scan_queue
from nova_lifecycle.orphans import steps
from nova_lifecycle.runtime import workers as runtime


class _OrphanWorker(runtime.Worker):
    """Each has its own thread: a long scan or a slow cell delays no step."""

    binary = runtime.CONDUCTOR

    @property
    def interval(self) -> float:
        if not conf.has_credentials():
            return 0
        return conf.CONF.lifecycle.orphan_poll_interval


class Scans(_OrphanWorker):

    _listener: keystone_events.Listener | None = None

    def on_start(self, context: types.Context) -> None:
        if (conf.has_credentials() and
                conf.CONF.lifecycle.orphan_keystone_topics):
            self._listener = keystone_events.Listener(self._on_event)

    def on_stop(self) -> None:
        if self._listener:
            self._listener.stop()

    @staticmethod
    def _on_event(kind: str, operation: str, entity_id: str) -> None:
        scan_queue.on_keystone_event(
            contexts.admin(), kind, operation, entity_id)

    def run(self, context: types.Context) -> None:
        scan_queue.request_if_due(context)
        scan_queue.run_queue(context, self.stopping)


class Watch(_OrphanWorker):
    """Notices, between scans, that an orphan was deleted or restored."""

    _marker: str | None = None

    @property
    def interval(self) -> float:
        return super().interval and conf.CONF.lifecycle.trash_poll_interval

    def run(self, context: types.Context) -> None:
        self._marker = steps.watch(context, self._marker)


class Steps(_OrphanWorker):

    def run(self, context: types.Context) -> None:
        steps.Pass(context).run(self.stopping)


WORKERS: list[type[runtime.Worker]] = [Scans, Watch, Steps]


ENDPOINTS: list[type[runtime.Endpoint]] = []
# All is in the finding, but for Nova's own locked_reason.
SYSTEM_METADATA_KEYS: list[str] = []

# SPDX-License-Identifier: Apache-2.0
"""What evacuation runs inside nova-conductor and nova-compute."""

import threading
import time
import weakref

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.evacuation import automatic
from nova_lifecycle.evacuation import on_host
from nova_lifecycle.evacuation import runner
from nova_lifecycle.runtime import workers as runtime

LOG = logging.getLogger(__name__)

#: Seconds between looks at the moves that are under way.
WATCH_INTERVAL = 0.2

_alarms: weakref.WeakSet[threading.Event] = weakref.WeakSet()


class Jobs(runtime.Worker):
    """Has a loop of its own in place of a timer, to go on without a pause."""

    binary = runtime.CONDUCTOR
    interval = 0

    def __init__(self, service: types.Service) -> None:
        super().__init__(service)
        self._runner = runner.Runner(service, self.stopping)
        self._alarm = threading.Event()
        _alarms.add(self._alarm)

    def on_start(self, context: types.Context) -> None:
        if self.service.periodic_enable:
            self.service.tg.add_timer_args(
                conf.CONF.lifecycle.evacuation_lease_time / 3, self._renew)
            threading.Thread(
                target=self._loop, name='evacuation', daemon=True).start()

    def on_stop(self) -> None:
        self._alarm.set()
        if not self._one_pass.locked():
            self._hand_over()

    def run(self, context: types.Context) -> None:
        try:
            self._runner.run(context)
        finally:
            if self.stopping.is_set():
                self._hand_over()

    def _hand_over(self) -> None:
        try:
            self._runner.release(contexts.admin())
        except Exception as error:
            LOG.warning('The evacuation leases are left to lapse: %s', error)

    def _renew(self) -> None:
        try:
            self._runner.renew(contexts.admin())
        except Exception as error:
            LOG.warning('Could not renew the evacuation leases: %s', error)

    def _loop(self) -> None:
        while not self.stopping.is_set():
            self._alarm.clear()
            self.run_once()
            self._wait_for_work()

    def _wait_for_work(self) -> None:
        deadline = (
            time.monotonic() + conf.CONF.lifecycle.evacuation_poll_interval)
        while (left := deadline - time.monotonic()) > 0:
            watching = self._runner.has_moves_under_way
            if self._alarm.wait(WATCH_INTERVAL if watching else left):
                return
            try:
                if watching and self._runner.a_move_has_ended():
                    return
            except Exception as error:
                LOG.warning('Could not look at the moves: %s', error)
                self._alarm.wait(left)


class Outages(runtime.Worker):
    """Starts automatic jobs, and prunes old ones."""

    binary = runtime.CONDUCTOR

    @property
    def interval(self) -> float:
        return conf.CONF.lifecycle.evacuation_poll_interval

    def run(self, context: types.Context) -> None:
        automatic.look(context)
        runner.prune(context)


class Leftovers(runtime.Worker):
    binary = runtime.COMPUTE
    interval = 60

    def __init__(self, service: types.Service) -> None:
        super().__init__(service)
        self._leftovers = on_host.Leftovers(service.manager)

    def on_start(self, context: types.Context) -> None:
        self._leftovers.after_restart(context)

    def run(self, context: types.Context) -> None:
        self._leftovers.run(context)


class ConductorEndpoint(runtime.Endpoint):
    binary = runtime.CONDUCTOR

    def wake_evacuations(self, context: types.Context) -> None:
        for alarm in list(_alarms):
            alarm.set()

    def swap_migration_status(
        self,
        context: types.Context,
        migration_id: int,
        old: str,
        new: str,
        values: dict[str, str],
    ) -> bool:
        return migrations.swap_status(
            context, migration_id, old, new, **values)

    def mark_host_start(self, context: types.Context, host: str) -> None:
        hosts.record_start(context, host)


class ComputeEndpoint(runtime.Endpoint):
    binary = runtime.COMPUTE

    def find_disks(
        self, context: types.Context, server_ids: list[str],
    ) -> list[str]:
        return on_host.find_disks(self._service.manager, context, server_ids)

    def look_for_disks(
        self, context: types.Context, server_ids: list[str],
    ) -> dict[str, bool]:
        return storage.look_for_disks(
            self._service.manager, context, server_ids)

    def is_receiving(self, context: types.Context, migration_id: int) -> bool:
        return on_host.is_receiving(self._service.manager, migration_id)


WORKERS: list[type[runtime.Worker]] = [Outages, Jobs, Leftovers]


ENDPOINTS: list[type[runtime.Endpoint]] = [ConductorEndpoint, ComputeEndpoint]


SYSTEM_METADATA_KEYS: list[str] = []

# SPDX-License-Identifier: Apache-2.0
"""What evacuation runs inside nova-conductor and nova-compute."""

import datetime
import functools
import threading
import time
import weakref

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import guests
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import rbd
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import storage
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.evacuation import automatic
from nova_lifecycle.evacuation import on_host
from nova_lifecycle.evacuation import queries
from nova_lifecycle.evacuation import runner
from nova_lifecycle.evacuation import store
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle import states

LOG = logging.getLogger(__name__)

#: Seconds between looks at the moves that are under way.
WATCH_INTERVAL = 0.2

_alarms: weakref.WeakSet[threading.Event] = weakref.WeakSet()


class JobLoop(runtime.Worker):
    """Waits for work in place of a timer, to go on without a pause."""

    interval_option = 'evacuation_poll_interval'
    interval = 0
    runner_type: type[runner.Runner]

    def __init__(self, service: types.Service) -> None:
        super().__init__(service)
        self._runner = self.runner_type(service)
        self._alarm = threading.Event()
        _alarms.add(self._alarm)

    def on_start(self, context: types.Context) -> None:
        if self.service.periodic_enable:
            threading.Thread(
                target=self._loop, name=self.name(), daemon=True).start()

    def on_stop(self, context: types.Context) -> None:
        self._alarm.set()
        self._runner.release(context)

    def run(self, context: types.Context) -> None:
        self._runner.run(context)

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


class Jobs(JobLoop):
    runner_type = runner.Runner


class ConductorEndpoint:
    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        pass

    def wake_evacuations(self, context: types.Context) -> None:
        for alarm in list(_alarms):
            alarm.set()


class Outages(runtime.Worker):
    """Starts automatic jobs, and prunes old ones."""

    interval_option = 'evacuation_poll_interval'
    exclusive = 'outages'

    def run(self, context: types.Context) -> None:
        automatic.look(context)
        if seconds := conf.CONF.lifecycle.evacuation_job_retention:
            store.prune(context, clock.after(-seconds))


class Leftovers(runtime.Worker):
    """Removes what evacuations have left on this host."""

    binary = runtime.COMPUTE
    #: Moves away that were under way when this service started.
    _unfinished = frozenset[int]()
    _register_at = datetime.datetime.min

    @classmethod
    def period(cls) -> int:
        return 60

    def on_start(self, context: types.Context) -> None:
        self._register_storage()
        host = self.manager.host
        found = migrations.evacuations(context, host, [
            states.ACCEPTED, states.BEGUN, states.DONE, states.REVOKED])
        self._unfinished = frozenset(
            each.id for each in found if each.source_compute == host)
        runtime.for_each(
            (each for each in found if each.source_compute != host and
             each.status in (states.BEGUN, states.REVOKED)),
            functools.partial(on_host.end_arrival, self.manager, context))
        self._reconnect(context)

    def run(self, context: types.Context) -> None:
        self._register_storage()
        self._clean_up(context)
        self._reconnect(context)
        self._remove_folders(context.elevated(read_deleted='yes'))

    def _register_storage(self) -> None:
        if clock.now() >= self._register_at:
            with runtime.sparing('the instances folder'):
                storage.register_use(self.manager.host)
                self._register_at = clock.after(3600)

    def _reconnect(self, context: types.Context) -> None:
        runtime.for_each(
            queries.to_reconnect(context, self.manager.host),
            functools.partial(on_host.reconnect, self.manager, context))

    def _remove_folders(self, context: types.Context) -> None:
        host = self.manager.host
        if folders := rbd.folders_without_guest(self.manager):
            failed = migrations.evacuations(
                context, host, [states.FAILED, states.REVOKED])
            runtime.for_each(
                (each for each in failed if each.dest_compute == host and
                 each.instance_uuid in folders),
                functools.partial(
                    on_host.remove_folder, self.manager, context))

    def _clean_up(self, context: types.Context) -> None:
        host = self.manager.host
        away = [
            each for each in migrations.evacuations(
                context, host, [states.BEGUN, states.DONE])
            if each.source_compute == host]
        if not away or hosts.state_of(
                context, host) is not states.HostState.UP:
            return
        done = {each.id for each in away if each.status == states.DONE}
        if done & self._unfinished:
            guests.clean_up_as_at_start(self.manager, context)
            self._unfinished -= done
        else:
            runtime.for_each(away, functools.partial(
                on_host.power_off_double, self.manager, context))

# SPDX-License-Identifier: Apache-2.0
"""The periodic tasks that features run in Nova's services, and their loop."""

from collections import abc
import contextlib
import random
import threading
import typing as ty

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import leases
from nova_lifecycle.runtime import metrics

LOG = logging.getLogger(__name__)

COMPUTE = 'nova-compute'
CONDUCTOR = 'nova-conductor'

#: An exclusive worker's lease lasts two intervals, or this many seconds.
MIN_LEASE = 30
#: A process records the end of a worker's pass this often at most.
RECORD_EVERY = 60

T = ty.TypeVar('T')

_this_thread = threading.local()


class Worker:
    """A periodic task, on a timer and a thread of its own."""

    binary = CONDUCTOR
    #: The option that gives the seconds between passes.
    interval_option: str
    #: The name of a lease, if one process is to run it for the whole cloud.
    exclusive: str | None = None

    def __init__(self, service: types.Service) -> None:
        self.service = service
        self.manager = service.manager
        self.stopping = threading.Event()
        self._context = contexts.admin()
        self._one_pass = threading.Lock()
        self._lease = leases.Named(self.exclusive or '')
        self._renewed_at = clock.now()
        self._record_at = clock.now()

    @classmethod
    def name(cls) -> str:
        """Return its name in metrics, such as ``trash.Sweep``."""
        return f'{cls.__module__.split(".")[1]}.{cls.__name__}'

    @classmethod
    def period(cls) -> int:
        """Return the seconds between passes; 0 if it is switched off."""
        return conf.CONF.lifecycle[cls.interval_option]

    @property
    def interval(self) -> int:
        """Seconds between its timer's calls; 0 for no timer."""
        return self.period()

    def run(self, context: types.Context) -> None:
        """Take the steps that can be taken now. Never wait for a cast."""
        raise NotImplementedError()

    def on_start(self, context: types.Context) -> None:
        """Mend what a restart left, before the service takes requests."""

    def on_stop(self, context: types.Context) -> None:
        """Let go of anything that would outlive it. No pass is running."""

    def start(self) -> None:
        with sparing(f'the start of {type(self).__name__}'):
            self.on_start(contexts.renewed(self._context))
        if self.service.periodic_enable and self.interval > 0:
            self.service.tg.add_timer_args(
                self.interval, self.run_once, initial_delay=self.interval)

    def stop(self) -> None:
        self.stopping.set()
        if not self._one_pass.locked():
            self._let_go()

    def _let_go(self) -> None:
        self._lease.release(self._context)
        self.on_stop(self._context)

    def run_once(self, raise_on_error: bool = False) -> None:
        context = contexts.renewed(self._context)
        try:
            with self._one_pass:
                _this_thread.worker = self
                if not self.stopping.is_set() and self._holds(context):
                    self.run(context)
                    self._record_pass(context)
        except leases.Lost:
            LOG.warning('Another process has taken over from %s',
                        type(self).__name__)
        except Exception:
            if raise_on_error:
                raise
            # An error that escaped would end the timer for good.
            LOG.exception('A pass of %s failed', type(self).__name__)
        finally:
            _this_thread.worker = None
        if self.stopping.is_set():
            self._let_go()

    def _record_pass(self, context: types.Context) -> None:
        if clock.now() >= self._record_at:
            self._record_at = clock.after(RECORD_EVERY)
            with sparing('the record of a pass'):
                if self.binary == COMPUTE:
                    hosts.record_pass(context, self.service.host, self.name())
                else:
                    metrics.save(context, self.name())

    def _holds(self, context: types.Context) -> bool:
        self._renewed_at = clock.now()
        return not self.exclusive or bool(
            self._lease.hold(context, max(2 * self.interval, MIN_LEASE)))

    def may_go_on(self) -> bool:
        # Only progress renews the lease, so a pass that hangs loses it.
        if self._lease.lease and self._renewed_at != clock.now():
            self._renewed_at = clock.now()
            self._lease.lease.renew(self._context)
        return not self.stopping.is_set()


def may_go_on() -> bool:
    """Return False once the service is stopping. Call it between steps.

    :raises leases.Lost: if this thread's worker is exclusive, and has hung.
    """
    worker = getattr(_this_thread, 'worker', None)
    return worker is None or worker.may_go_on()


@contextlib.contextmanager
def sparing(item: object) -> abc.Iterator[None]:
    """Keep one item's trouble from the rest. The next pass tries again."""
    try:
        yield
    except leases.Lost:
        raise
    except (exceptions.Overtaken, locks.Busy):
        LOG.debug('Someone else is at work on %s', item)
    except Exception:
        LOG.exception('A step failed for %s', item)


def for_each(items: abc.Iterable[T], work: abc.Callable[[T], object]) -> None:
    for item in items:
        if not may_go_on():
            return
        # A cell's description holds its database's password.
        with sparing(getattr(item, 'uuid', item)):
            work(item)


def for_each_cell(
    context: types.Context, work: abc.Callable[[types.Context], object],
) -> None:
    everywhere = cells.list_cells(context)
    # So that one cell's backlog does not always hold up the others.
    random.shuffle(everywhere)
    for_each(everywhere, lambda cell: work(cells.target(context, cell)))

# SPDX-License-Identifier: Apache-2.0
"""What a feature runs inside one of Nova's services."""

import abc
from collections import abc as collections_abc
import threading
import typing as ty

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types

LOG = logging.getLogger(__name__)

COMPUTE = 'nova-compute'
CONDUCTOR = 'nova-conductor'

#: A method of Nova's compute manager, or a hook that runs in its place.
NovaMethod = collections_abc.Callable[..., ty.Any]


class Endpoint:
    """RPC methods in our namespace. Their names must be unique in it."""

    binary: ty.ClassVar[str]
    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        self._service = service


class Worker(abc.ABC):
    """A periodic task, on a timer and a thread of its own."""

    binary: ty.ClassVar[str]

    def __init__(self, service: types.Service) -> None:
        self.service = service
        self.stopping = threading.Event()
        self._context = contexts.admin()
        self._one_pass = threading.Lock()

    @property
    @abc.abstractmethod
    def interval(self) -> float:
        """Seconds between passes; 0 for no timer."""

    @abc.abstractmethod
    def run(self, context: types.Context) -> None:
        """Take the steps that can be taken now. Never wait for a cast."""

    def on_start(self, context: types.Context) -> None:  # noqa: B027
        """Mend what a restart left, before the service takes requests."""

    def on_stop(self) -> None:  # noqa: B027
        """Let go of anything that would outlive the service."""

    def start(self) -> None:
        try:
            self.on_start(contexts.renewed(self._context))
        except Exception:
            LOG.exception('%s could not do its start-up work; its passes will',
                          type(self).__name__)
        if self.service.periodic_enable and self.interval > 0:
            self.service.tg.add_timer_args(
                self.interval, self.run_once, initial_delay=self.interval)

    def stop(self) -> None:
        self.stopping.set()
        self.on_stop()

    def run_once(self, raise_on_error: bool = False) -> None:
        with self._one_pass:
            if self.stopping.is_set():
                return
            try:
                self.run(contexts.renewed(self._context))
            except Exception:
                if raise_on_error:
                    raise
                # An error that escaped would end the timer for good.
                LOG.exception('A pass of %s failed', type(self).__name__)

# SPDX-License-Identifier: Apache-2.0
"""Listen to Keystone's notifications."""

import collections
from collections import abc
import contextlib
import threading
import typing as ty

from oslo_log import log as logging
import oslo_messaging as messaging

from nova_lifecycle import conf

LOG = logging.getLogger(__name__)

# The sender declares a queue for each topic, which grows for ever unless it is
# read. We read the one of our own topic, and leave any other to Ceilometer and
# the like: a pool gets copies, in a queue that the conductors share.
OWN_TOPIC = 'nova_lifecycle'
POOL = 'nova-lifecycle'

#: Seconds that a service which is stopping waits for the bus.
STOP_TIMEOUT = 10

#: Gets ``user``, ``project`` or ``domain``, what happened to it, and its id.
Callback: ty.TypeAlias = abc.Callable[[str, str, str], None]


class _Endpoint:
    filter_rule = messaging.NotificationFilter(
        event_type=r'^identity\.(user|project|domain)\.(created|deleted)$')

    def __init__(self, callback: Callback) -> None:
        self._callback = callback

    def info(
        self,
        context: ty.Any,
        publisher_id: str,
        event_type: str,
        payload: ty.Any,
        metadata: ty.Any,
    ) -> None:
        _service, kind, operation = event_type.split('.')
        # The same key in both of Keystone's formats.
        entity_id = isinstance(payload, dict) and payload.get('resource_info')
        if isinstance(entity_id, str):
            self._callback(kind, operation, entity_id)


class Listener:
    """Listens from a thread of its own.

    The rabbit driver waits for ever for a bus that is away, both to start and
    to stop. Neither may hold up the service.
    """

    def __init__(self, callback: Callback) -> None:
        self.listening = threading.Event()
        self._stopping = threading.Event()
        self._callback = callback
        self._thread = threading.Thread(
            target=self._run, name='keystone-events', daemon=True)
        self._thread.start()

    def _run(self) -> None:
        try:
            with contextlib.ExitStack() as stack:
                self._connect(stack)
                self.listening.set()
                self._stopping.wait()
        except Exception:
            LOG.exception("Cannot listen to Keystone's notifications; "
                          'deleted owners will be found by scans alone')

    def _connect(self, stack: contextlib.ExitStack) -> None:
        options = conf.CONF.lifecycle
        transport = messaging.get_notification_transport(
            conf.CONF, url=options.orphan_keystone_transport_url)
        stack.callback(transport.cleanup)
        targets = collections.defaultdict(list)
        for topic in options.orphan_keystone_topics:
            targets[None if topic == OWN_TOPIC else POOL].append(
                messaging.Target(
                    exchange=options.orphan_keystone_exchange, topic=topic))
        for pool, of_pool in targets.items():
            if self._stopping.is_set():
                return
            server = messaging.get_notification_listener(
                transport, of_pool, [_Endpoint(self._callback)], pool=pool)
            server.start(override_pool_size=1)
            stack.callback(server.wait)
            stack.callback(server.stop)

    def stop(self) -> None:
        self._stopping.set()
        if self.listening.is_set():
            self._thread.join(STOP_TIMEOUT)

# SPDX-License-Identifier: Apache-2.0
"""Listen to Keystone's notifications."""

from collections import abc
import typing as ty

import oslo_messaging as messaging

from nova_lifecycle import conf

# A pool has its own queue: each message reaches one conductor, and is still
# there for Ceilometer and the like.
POOL = 'nova-lifecycle'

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

    def __init__(self, callback: Callback) -> None:
        options = conf.CONF.lifecycle
        self._transport = messaging.get_notification_transport(
            conf.CONF, url=options.orphan_keystone_transport_url)
        self._server = messaging.get_notification_listener(
            self._transport,
            [messaging.Target(
                exchange=options.orphan_keystone_exchange, topic=topic)
             for topic in options.orphan_keystone_topics],
            [_Endpoint(callback)], pool=POOL)
        self._server.start(override_pool_size=1)

    def stop(self) -> None:
        self._server.stop()
        self._server.wait()
        self._transport.cleanup()

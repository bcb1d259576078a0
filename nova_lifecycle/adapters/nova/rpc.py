# SPDX-License-Identifier: Apache-2.0
"""Our RPC namespace on Nova's topics, and notifications on Nova's bus."""

import typing as ty

from nova.compute import rpcapi as compute_rpcapi
from nova.conductor import rpcapi as conductor_rpcapi
from nova.objects import base as objects_base
from nova import rpc
import oslo_messaging as messaging

from nova_lifecycle.adapters import types
from nova_lifecycle import conf

NAMESPACE = 'lifecycle'
VERSION = '1.0'

#: The ``target`` of every endpoint of ours.
ENDPOINT_TARGET = messaging.Target(namespace=NAMESPACE, version=VERSION)


def _client(topic: str) -> messaging.RPCClient:
    return rpc.get_client(
        messaging.Target(topic=topic, namespace=NAMESPACE, version=VERSION),
        serializer=objects_base.NovaObjectSerializer())


def compute(context: types.Context, host: str, **options: ty.Any) -> ty.Any:
    """Prepare a call or cast to a host, on the queue of the context's cell.

    A compute without the plugin answers UnsupportedVersion.
    """
    router = rpc.ClientRouter(_client(compute_rpcapi.RPC_TOPIC))
    return router.client(context).prepare(server=host, **options)


def conductor(**options: ty.Any) -> ty.Any:
    """Prepare a call or cast to any conductor on this service's own queue."""
    return _client(conductor_rpcapi.RPC_TOPIC).prepare(**options)


def has_database() -> bool:
    """Return False in nova-compute, which has to go through a conductor."""
    return objects_base.NovaObject.indirection_api is None


@rpc.if_notifications_enabled
def notify(
    context: types.Context,
    event_type: str,
    payload: dict[str, ty.Any],
    error: bool,
) -> None:
    notifier = rpc.get_versioned_notifier(f'nova-lifecycle:{conf.CONF.host}')
    send = notifier.error if error else notifier.info
    send(context, event_type=event_type, payload=payload)

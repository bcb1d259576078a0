# SPDX-License-Identifier: Apache-2.0
"""Our RPC namespace on Nova's topics, and notifications on Nova's bus."""

from collections import abc
from concurrent import futures
import contextlib
import functools
import inspect
import typing as ty

from nova.compute import rpcapi as compute_rpcapi
from nova.conductor import rpcapi as conductor_rpcapi
from nova import exception
from nova.objects import base as objects_base
from nova import rpc
from oslo_log import log as logging
import oslo_messaging as messaging

from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.db import base

LOG = logging.getLogger(__name__)

NAMESPACE = 'lifecycle'
VERSION = '1.0'

_ASKED_AT_ONCE = 32

T = ty.TypeVar('T')

#: The ``target`` of every endpoint of ours.
ENDPOINT_TARGET = messaging.Target(namespace=NAMESPACE, version=VERSION)

#: Gets the method's name, the context and the arguments. It encloses the call.
Guard: ty.TypeAlias = abc.Callable[
    [str, types.Context, dict[str, ty.Any]],
    contextlib.AbstractContextManager[None]]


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


class DatabaseEndpoint:
    """Each conductor serves the :func:`near_database` functions."""

    target = ENDPOINT_TARGET


def near_database(name: str) -> abc.Callable[[base.Function], base.Function]:
    """Run a function here, or through a conductor if there is no database.

    Its arguments and its result have to be plain types. Their names, and this
    one, are on the wire, and must never change.
    """
    def decorate(function: base.Function) -> ty.Any:
        signature = inspect.signature(function)
        setattr(DatabaseEndpoint, name,
                lambda self, context, **args: function(context, **args))

        @functools.wraps(function)
        def run(*args: ty.Any, **kwargs: ty.Any) -> ty.Any:
            if has_database():
                return function(*args, **kwargs)
            named = signature.bind(*args, **kwargs).arguments
            return conductor().call(named.pop('context'), name, **named)

        return run
    return decorate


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


class Guarded:
    """An endpoint whose methods that name a server pass a guard first."""

    def __init__(self, endpoint: object, guard: Guard) -> None:
        self._endpoint = endpoint
        self._guard = guard
        self.target = getattr(endpoint, 'target', None)

    def __getattr__(self, name: str) -> abc.Callable[..., ty.Any]:
        method = getattr(self._endpoint, name)

        def call(context: types.Context, **args: ty.Any) -> ty.Any:
            with (self._guard(name, context, args) if 'instance' in args
                  else contextlib.nullcontext()):
                return method(context, **args)

        return call


def refuse(
    instance: types.Instance, method: str, only_reads: bool,
) -> ty.NoReturn:
    """End an RPC with the error that Nova's API turns into a 409."""
    try:
        if only_reads:
            raise exception.InstanceNotReady(instance_id=instance.uuid)
        raise exception.InstanceInvalidState(
            instance_uuid=instance.uuid, attr='host', state='changed',
            method=method)
    except exception.NovaException:
        # It reads the error that is being handled, and spares a traceback.
        raise messaging.ExpectedException()


def _name_of(error: Exception) -> str:
    return getattr(error, 'exc_type', None) or type(error).__name__


def lacks_plugin(error: Exception) -> bool:
    """Whether an RPC error says that our namespace is not served."""
    return _name_of(error).startswith('UnsupportedVersion')


def ask_hosts(
    hosts: abc.Collection[str], ask: abc.Callable[[str], T],
) -> dict[str, T]:
    with futures.ThreadPoolExecutor(_ASKED_AT_ONCE) as pool:
        return dict(zip(hosts, pool.map(ask, hosts), strict=True))


def ask_host(
    context: types.Context, host: str, method: str, **args: object,
) -> object:
    """Return a host's answer; None if it gives none, or has no plugin.

    A plugin that lacks the method gives ``NotImplemented``.
    """
    try:
        return compute(
            context, host, timeout=conf.CONF.lifecycle.evacuation_ask_timeout,
        ).call(context, method, **args)
    except Exception as error:
        if _name_of(error).startswith('NoSuchMethod'):
            return NotImplemented
        LOG.warning('Host %s did not answer %s: %s', host, method, error)
        return None

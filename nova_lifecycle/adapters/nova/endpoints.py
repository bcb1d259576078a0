# SPDX-License-Identifier: Apache-2.0
"""Stand before the RPC endpoints of Nova's own."""

from collections import abc
import contextlib
import typing as ty

from nova import exception
import oslo_messaging as messaging

from nova_lifecycle.adapters import types

#: Gets the method's name, the context and the arguments. It encloses the call.
Guard: ty.TypeAlias = abc.Callable[
    [str, types.Context, dict[str, ty.Any]],
    contextlib.AbstractContextManager[None]]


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

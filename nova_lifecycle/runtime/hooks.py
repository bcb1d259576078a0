# SPDX-License-Identifier: Apache-2.0
"""Run features' hooks: every guard, which can only refuse, then one handler.

Besides Nova's actions there are two doors, which a request and a worker pass
alike: one into the trash, and one to a final delete.
"""

from collections import abc
import dataclasses
import functools
import typing as ty

from nova_lifecycle.adapters import types
from nova_lifecycle.api import faults
from nova_lifecycle.api import microversion
from nova_lifecycle.runtime import feature

TRASH = 'door:trash'
DESTROY = 'door:destroy'
#: A server that ran when it was deleted is restored, but has no host.
RESTORED_OFFLOADED = 'restored:offloaded'


@dataclasses.dataclass(frozen=True)
class Request:
    """A request to one of Nova's own routes, which its policy has allowed."""

    #: Reaches the server's cell.
    context: types.Context
    instance: types.Instance
    #: The value of the action's key in the body.
    options: ty.Any
    #: None if the client sent no header.
    version: microversion.Version | None


@dataclasses.dataclass(frozen=True)
class Call:
    """A call of one of Nova's methods. Call it to let Nova go on."""

    method: abc.Callable[..., ty.Any]
    #: The first is the manager, or the compute API.
    args: tuple[ty.Any, ...]
    kwargs: dict[str, ty.Any]

    def _find(self, kind: type) -> ty.Any:
        return next((each for each in (*self.args, *self.kwargs.values())
                     if isinstance(each, kind)), None)

    @property
    def manager(self) -> types.ComputeManager:
        return self.args[0]

    @property
    def context(self) -> types.Context:
        return self._find(types.Context) or self.instance.obj_context

    @property
    def instance(self) -> types.Instance:
        return self._find(types.Instance)

    def arg(self, position: int, name: str, default: ty.Any = None) -> ty.Any:
        return (self.args[position] if position < len(self.args)
                else self.kwargs.get(name, default))

    def changing(self, position: int, name: str, value: ty.Any) -> ty.Self:
        """Return the same call, with another value for one argument."""
        if position >= len(self.args):
            return dataclasses.replace(
                self, kwargs={**self.kwargs, name: value})
        return dataclasses.replace(self, args=(
            *self.args[:position], value, *self.args[position + 1:]))

    def __call__(self, *others: object, **kwargs: ty.Any) -> ty.Any:
        """:param others: each stands in for the argument of its own type."""
        def choose(given: object) -> object:
            return next(
                (each for each in others if type(each) is type(given)), given)

        return self.method(*map(choose, self.args), **{
            **{name: choose(each) for name, each in self.kwargs.items()},
            **kwargs})


#: Raises to refuse.
Guard: ty.TypeAlias = abc.Callable[[types.Context, types.Instance], None]
#: Returns True if it did the action, so that Nova does not.
Handler: ty.TypeAlias = abc.Callable[[Request], bool]
#: Runs in place of Nova's method.
MethodHook: ty.TypeAlias = abc.Callable[[Call], ty.Any]


def answering(hook: MethodHook) -> MethodHook:
    """Let a hook on the compute API refuse, under Nova's own controller."""
    def run(call: Call) -> ty.Any:
        with faults.translated(novas=False):
            return hook(call)

    return run


_hooks: dict[tuple[str, str], list[ty.Any]] = {}


def install(features: abc.Sequence[feature.Feature]) -> None:
    _hooks.clear()
    for each in features:
        for kind in ('guards', 'handlers', 'after', 'method_hooks'):
            for name, hook in getattr(each, kind).items():
                if kind == 'handlers' and (kind, name) in _hooks:
                    raise ValueError(f'{name} has two handlers')
                _hooks.setdefault((kind, name), []).append(hook)


def guard(name: str, context: types.Context, instance: types.Instance) -> None:
    for hook in _hooks.get(('guards', name), ()):
        hook(context, instance)


def after(name: str, context: types.Context, instance: types.Instance) -> None:
    """Tell the features that a user's request has taken a server through."""
    for hook in _hooks.get(('after', name), ()):
        hook(context, instance)


def handle(action: str, request: Request) -> bool:
    guard(action, request.context, request.instance)
    return any(hook(request) for hook in _hooks.get(('handlers', action), ()))


def run_method(
    name: str, method: abc.Callable[..., ty.Any], /, *args: ty.Any,
    **kwargs: ty.Any,
) -> ty.Any:
    """Call one of Nova's methods, inside the hooks on it."""
    def wrapped(hook: MethodHook, inner: ty.Any, /, *args: ty.Any,
                **kwargs: ty.Any) -> ty.Any:
        return hook(Call(inner, args, kwargs))

    key = next((f'{each.__name__}.{name}' for first in args[:1]
                for each in type(first).__mro__ if name in vars(each)), name)
    for hook in _hooks.get(('method_hooks', key), ()):
        method = functools.partial(wrapped, hook, method)
    return method(*args, **kwargs)

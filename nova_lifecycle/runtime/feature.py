# SPDX-License-Identifier: Apache-2.0
"""All that a feature adds to Nova, in one place."""

from __future__ import annotations

from collections import abc
import dataclasses
import typing as ty

if ty.TYPE_CHECKING:
    from nova_lifecycle.adapters.nova import rpc
    from nova_lifecycle.adapters import types
    from nova_lifecycle.api import microversion
    from nova_lifecycle.api import refusals
    from nova_lifecycle.api import routing
    from nova_lifecycle.runtime import hooks
    from nova_lifecycle.runtime import metrics
    from nova_lifecycle.runtime import workers as runtime


def _none() -> ty.Any:
    return dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True)
class Setting:
    """A key of ``/os-lifecycle/servers/{id}``. Read-only without a schema."""

    read: abc.Callable[[types.Context, types.Instance], ty.Any]
    schema: dict[str, ty.Any] | None = None
    #: Gets the new value too. It refuses, or returns what does the writing.
    prepare: abc.Callable[..., abc.Callable[[], object]] | None = None
    #: The microversion that added it.
    since: microversion.Version = (1, 4)


@dataclasses.dataclass(frozen=True)
class Action:
    """A key of ``POST /os-lifecycle/servers/{id}/action``."""

    #: Gets the options, and checks policy. It returns what a route does.
    run: abc.Callable[
        [types.Context, types.Instance, dict[str, ty.Any]], routing.Reply]
    #: The schema of each option.
    options: dict[str, ty.Any]
    since: microversion.Version = (1, 4)
    #: Whether it also takes a server that is in the trash.
    takes_trashed: bool = False


@dataclasses.dataclass(frozen=True)
class Feature:
    #: Its name in discovery, if it has one, and whether it is on.
    name: str | None = None
    is_on: abc.Callable[[], bool] = lambda: True
    routes: abc.Sequence[routing.Route] = ()
    settings: abc.Mapping[str, Setting] = _none()
    actions: abc.Mapping[str, Action] = _none()
    #: By an action on a server, or by a door: see :mod:`.hooks`.
    guards: abc.Mapping[str, hooks.Guard] = _none()
    handlers: abc.Mapping[str, hooks.Handler] = _none()
    after: abc.Mapping[str, hooks.Guard] = _none()
    #: By Nova's name for an action, the schema of each key that we add to it.
    action_options: abc.Mapping[str, dict[str, ty.Any]] = _none()
    #: By ``Class.method``, or by a function's name, for what the series makes
    #: overridable.
    method_hooks: abc.Mapping[str, hooks.MethodHook] = _none()
    #: Returns a sentence to add to a refusal of Nova's that it has caused.
    explain: abc.Callable[[refusals.Refusal], str | None] | None = None
    #: Gets a service, and returns what stands before its RPC methods.
    rpc_guard: abc.Callable[[types.Service], rpc.Guard | None] | None = None
    #: By a service's binary, a class of RPC methods, made from the service.
    endpoints: abc.Mapping[str, type] = _none()
    workers: abc.Sequence[type[runtime.Worker]] = ()
    gauges: metrics.Gauges | None = None
    #: Its keys in system_metadata, which are kept out of snapshots.
    metadata_keys: abc.Sequence[str] = ()
    #: By title, its items in ``nova-lifecycle check``.
    checks: abc.Mapping[str, abc.Callable[[], ty.Any]] = _none()

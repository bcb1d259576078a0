# SPDX-License-Identifier: Apache-2.0
"""Wire the features to the seams that the patch series gives Nova."""

from collections import abc
import functools
import typing as ty

from nova import plugins
import webob

from nova_lifecycle.adapters import endpoints as endpoint_adapter
from nova_lifecycle.adapters import types
from nova_lifecycle.api import discovery
from nova_lifecycle.api import evacuation as evacuation_api
from nova_lifecycle.api import faults
from nova_lifecycle.api import microversion
from nova_lifecycle.api import orphans as orphans_api
from nova_lifecycle.api import power as power_api
from nova_lifecycle.api import power_hooks
from nova_lifecycle.api import retentions as retentions_api
from nova_lifecycle.api import routing
from nova_lifecycle.api import server_options
from nova_lifecycle.api import trash as trash_api
from nova_lifecycle.api import trash_hooks
from nova_lifecycle import conf
from nova_lifecycle.late_requests import guard
from nova_lifecycle import policies
from nova_lifecycle.workers import base as workers
from nova_lifecycle.workers import evacuation as evacuation_workers
from nova_lifecycle.workers import late_requests as late_requests_workers
from nova_lifecycle.workers import orphans as orphans_workers
from nova_lifecycle.workers import power as power_workers
from nova_lifecycle.workers import servers as servers_workers
from nova_lifecycle.workers import trash as trash_workers

ROUTES = [
    *discovery.ROUTES, *trash_api.ROUTES, *retentions_api.ROUTES,
    *evacuation_api.ROUTES, *power_api.ROUTES, *orphans_api.ROUTES]

# The trash is asked first: the others never see a request that it took over.
SERVER_HOOKS = [
    trash_hooks.SERVER_HOOKS, power_hooks.SERVER_HOOKS, power_api.SERVER_HOOKS,
    trash_hooks.LAST_HOOKS]

_WORKER_MODULES = (
    trash_workers, evacuation_workers, power_workers, orphans_workers,
    late_requests_workers)
WORKERS = [worker for module in _WORKER_MODULES for worker in module.WORKERS]
ENDPOINTS = [
    servers_workers.ServersEndpoint,
    *(endpoint for module in _WORKER_MODULES for endpoint in module.ENDPOINTS)]

# By the name of a method that the series marks as overridable. A hook gets
# Nova's method, then that method's own arguments, the manager included.
METHOD_HOOKS = [
    trash_workers.METHOD_HOOKS, evacuation_workers.METHOD_HOOKS,
    power_workers.METHOD_HOOKS]

SYSTEM_METADATA_KEYS = [
    key for module in _WORKER_MODULES for key in module.SYSTEM_METADATA_KEYS]


class LifecyclePlugin(plugins.Plugin):

    route_prefix = routing.PREFIX

    def __init__(self) -> None:
        self._workers: dict[types.Service, list[workers.Worker]] = {}
        # Nova copies system_metadata into snapshots, but for these names.
        conf.CONF.set_override('non_inheritable_image_properties', sorted(
            {*conf.CONF.non_inheritable_image_properties,
             *SYSTEM_METADATA_KEYS}))

    def list_routes(self) -> list[ty.Any]:
        return [routing.to_nova(route) for route in ROUTES]

    def list_rules(self) -> list[ty.Any]:
        return policies.list_rules()

    def check_request(self, req: webob.Request, body: ty.Any) -> None:
        with faults.translated():
            server_options.check_request(req, body)

    def handle_server_request(
        self,
        req: webob.Request,
        action: str,
        instance: types.Instance,
        body: routing.Body | None,
    ) -> bool:
        with faults.translated():
            request = routing.ServerRequest(
                req.environ['nova.context'], instance, body,
                microversion.negotiate(req))
            return any(hooks[action](request)
                       for hooks in SERVER_HOOKS if action in hooks)

    def wrap_method(
        self, name: str, method: abc.Callable[..., ty.Any],
    ) -> abc.Callable[..., ty.Any]:
        for hooks in METHOD_HOOKS:
            if name in hooks:
                method = functools.partial(hooks[name], method)
        return method

    def wrap_endpoints(
        self, service: types.Service, endpoints: list[object],
    ) -> list[object]:
        if service.binary not in (workers.COMPUTE, workers.CONDUCTOR):
            return endpoints
        check = guard.Guard(
            service.host if service.binary == workers.COMPUTE else None)
        return [endpoint_adapter.Guarded(each, check) for each in endpoints]

    def start_service(self, service: types.Service) -> list[workers.Endpoint]:
        if (service.binary != workers.CONDUCTOR or
                conf.CONF.lifecycle.conductor_workers):
            started = self._workers[service] = [
                worker(service) for worker in WORKERS
                if worker.binary == service.binary]
            for worker in started:
                worker.start()
        return [endpoint(service) for endpoint in ENDPOINTS
                if endpoint.binary == service.binary]

    def stop_service(self, service: types.Service) -> None:
        for worker in self._workers.pop(service, ()):
            worker.stop()

    def running_workers(self) -> list[workers.Worker]:
        """Return the workers of every service in this process."""
        return [worker for started in list(self._workers.values())
                for worker in started]

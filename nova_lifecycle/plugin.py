# SPDX-License-Identifier: Apache-2.0
"""Wire the features to the seams that the patch series gives Nova."""

from collections import abc
import functools
import typing as ty

from nova import plugins
import webob

from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle.api import discovery
from nova_lifecycle.api import faults
from nova_lifecycle.api import microversion
from nova_lifecycle.api import routing
from nova_lifecycle.api import server_options
from nova_lifecycle import conf
from nova_lifecycle.evacuation import api as evacuation_api
from nova_lifecycle.evacuation import hooks as evacuation_hooks
from nova_lifecycle.evacuation import workers as evacuation_workers
from nova_lifecycle.late_requests import hooks as late_requests_hooks
from nova_lifecycle.late_requests import workers as late_requests_workers
from nova_lifecycle.orphans import api as orphans_api
from nova_lifecycle.orphans import workers as orphans_workers
from nova_lifecycle import policies
from nova_lifecycle.runtime import endpoints
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.stop import api as stop_api
from nova_lifecycle.stop import hooks as stop_hooks
from nova_lifecycle.stop import workers as stop_workers
from nova_lifecycle.trash import api
from nova_lifecycle.trash import hooks
from nova_lifecycle.trash import workers

ROUTES = [
    *discovery.ROUTES, *api.ROUTES, *api.RETENTION_ROUTES,
    *evacuation_api.ROUTES, *stop_api.ROUTES, *orphans_api.ROUTES]

# The trash is asked first: the others never see a request that it took over.
SERVER_HOOKS = [
    hooks.SERVER_HOOKS, stop_hooks.SERVER_HOOKS, stop_hooks.SERVER_HOOKS2,
    hooks.LAST_HOOKS]

_WORKER_MODULES = (
    workers, evacuation_workers, stop_workers, orphans_workers,
    late_requests_workers)
WORKERS = [worker for module in _WORKER_MODULES for worker in module.WORKERS]
ENDPOINTS = [
    endpoints.ServersEndpoint,
    *(endpoint for module in _WORKER_MODULES for endpoint in module.ENDPOINTS)]

# By the name of a method that the series marks as overridable. A hook gets
# Nova's method, then that method's own arguments, the manager included.
METHOD_HOOKS = [
    hooks.METHOD_HOOKS, evacuation_hooks.METHOD_HOOKS,
    stop_hooks.METHOD_HOOKS]

SYSTEM_METADATA_KEYS = [
    key for module in _WORKER_MODULES for key in module.SYSTEM_METADATA_KEYS]


class LifecyclePlugin(plugins.Plugin):

    route_prefix = routing.PREFIX

    def __init__(self) -> None:
        self._workers: dict[types.Service, list[runtime.Worker]] = {}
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
            return any(each[action](request)
                       for each in SERVER_HOOKS if action in each)

    def wrap_method(
        self, name: str, method: abc.Callable[..., ty.Any],
    ) -> abc.Callable[..., ty.Any]:
        for each in METHOD_HOOKS:
            if name in each:
                method = functools.partial(each[name], method)
        return method

    def wrap_endpoints(
        self, service: types.Service, endpoints: list[object],
    ) -> list[object]:
        if service.binary not in (runtime.COMPUTE, runtime.CONDUCTOR):
            return endpoints
        check = late_requests_hooks.Guard(
            service.host if service.binary == runtime.COMPUTE else None)
        return [rpc.Guarded(each, check) for each in endpoints]

    def start_service(self, service: types.Service) -> list[runtime.Endpoint]:
        if (service.binary != runtime.CONDUCTOR or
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

    def running_workers(self) -> list[runtime.Worker]:
        """Return the workers of every service in this process."""
        return [worker for started in list(self._workers.values())
                for worker in started]

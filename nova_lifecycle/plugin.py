# SPDX-License-Identifier: Apache-2.0
"""The features, wired to the seams that the patch series gives Nova."""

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
from nova_lifecycle.api import refusals
from nova_lifecycle.api import routing
from nova_lifecycle.api import server_options
from nova_lifecycle import conf
from nova_lifecycle.config_drive import feature as config_drive
from nova_lifecycle.evacuation.drain import feature as drain
from nova_lifecycle.evacuation import feature as evacuation
from nova_lifecycle.evacuation.survival import feature as survival
from nova_lifecycle.events import feature as events
from nova_lifecycle.fencing import feature as fencing
from nova_lifecycle.late_requests import feature as late_requests
from nova_lifecycle.monitoring import feature as monitoring
from nova_lifecycle.offloaded import feature as offloaded
from nova_lifecycle.orphans import feature as orphans
from nova_lifecycle.orphans.projects import feature as orphan_projects
from nova_lifecycle.patching import operations as patches
from nova_lifecycle import policies
from nova_lifecycle.protection import feature as protection
from nova_lifecycle.rebuild import feature as rebuild
from nova_lifecycle.runtime import hooks
from nova_lifecycle.runtime import workers
from nova_lifecycle.schedules import feature as schedules
from nova_lifecycle.settings import feature as settings
from nova_lifecycle.stop import feature as stop
from nova_lifecycle.transfer import feature as transfer
from nova_lifecycle.trash import feature as trash
from nova_lifecycle.trash_offload import feature as trash_offload
from nova_lifecycle.usage import feature as usage

# The hooks of a later feature enclose those of an earlier one.
_WATCHED = (
    trash.FEATURE, evacuation.FEATURE, stop.FEATURE, config_drive.FEATURE,
    orphans.FEATURE, late_requests.FEATURE, events.FEATURE,
    trash_offload.FEATURE, usage.FEATURE, offloaded.FEATURE, rebuild.FEATURE,
    protection.FEATURE, schedules.FEATURE, fencing.FEATURE, drain.FEATURE,
    survival.FEATURE, transfer.FEATURE, orphan_projects.FEATURE)
FEATURES = (
    *_WATCHED, monitoring.watching(_WATCHED), settings.serving(_WATCHED))

ROUTES = [
    discovery.route({each.name: each.is_on for each in FEATURES if each.name}),
    *(route for each in FEATURES for route in each.routes)]
ACTION_OPTIONS = {name: schema for each in FEATURES
                  for name, schema in each.action_options.items()}


class LifecyclePlugin(plugins.Plugin):

    route_prefix = routing.PREFIX

    def __init__(self) -> None:
        patches.refuse_outdated()
        hooks.install(FEATURES)
        self._workers: dict[types.Service, list[workers.Worker]] = {}
        # Nova copies system_metadata into snapshots, but for these names.
        conf.CONF.set_override('non_inheritable_image_properties', sorted(
            {*conf.CONF.non_inheritable_image_properties,
             *(key for each in FEATURES for key in each.metadata_keys)}))

    def list_routes(self) -> list[ty.Any]:
        return [routing.to_nova(route) for route in ROUTES]

    def list_rules(self) -> list[ty.Any]:
        return policies.list_rules()

    def check_request(self, req: webob.Request, body: ty.Any) -> None:
        with faults.translated():
            server_options.check_request(req, body, ACTION_OPTIONS)
            server_options.find_tagged_server(req)
        server_options.note_action(req, body)

    def explain_fault(
        self, req: webob.Request, body: ty.Any, fault: ty.Any,
    ) -> None:
        refusals.explain(req, body, fault, (
            each.explain for each in FEATURES if each.explain))

    def handle_server_request(
        self, req: webob.Request, action: str, instance: types.Instance,
        body: routing.Body | None,
    ) -> bool:
        with faults.translated():
            return hooks.handle(action, hooks.Request(
                req.environ['nova.context'], instance,
                next(iter((body or {}).values()), None),
                microversion.negotiate(req)))

    def wrap_method(
        self, name: str, method: abc.Callable[..., ty.Any],
    ) -> abc.Callable[..., ty.Any]:
        return functools.partial(hooks.run_method, name, method)

    def wrap_endpoints(
        self, service: types.Service, endpoints: list[object],
    ) -> list[object]:
        for each in FEATURES:
            if guard := each.rpc_guard and each.rpc_guard(service):
                endpoints = [rpc.Guarded(inner, guard) for inner in endpoints]
        return endpoints

    def start_service(self, service: types.Service) -> list[object]:
        is_conductor = service.binary == workers.CONDUCTOR
        if not is_conductor or conf.CONF.lifecycle.conductor_workers:
            started = self._workers[service] = [
                worker(service) for each in FEATURES for worker in each.workers
                if worker.binary == service.binary]
            for worker in started:
                worker.start()
        return [rpc.DatabaseEndpoint()] * is_conductor + [
            each.endpoints[service.binary](service) for each in FEATURES
            if service.binary in each.endpoints]

    def stop_service(self, service: types.Service) -> None:
        for worker in self._workers.pop(service, ()):
            worker.stop()

    def running_workers(self) -> list[workers.Worker]:
        """Return the workers of every service in this process."""
        return [worker for started in list(self._workers.values())
                for worker in started]

# SPDX-License-Identifier: Apache-2.0
"""Start one evacuation with Nova's own code, and read how it went."""

from collections import abc
import copy
import dataclasses
import typing as ty

from nova.compute import vm_states
from nova.conductor.tasks import base as tasks
from nova import context as nova_context
from nova.db.main import api as db
from nova.db.main import models
from nova import exception
from nova import objects
from nova import service_auth
from oslo_db import api as oslo_db_api
import oslo_messaging as messaging
import sqlalchemy as sa

from nova_lifecycle.adapters import evacuation_hosts
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import scheduler
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock

TaskBase = tasks.TaskBase

# The statuses of an evacuation's migration record.
ACCEPTED = 'accepted'
BEGUN = 'pre-migrating'
DONE = 'done'
COMPLETED = 'completed'
FAILED = 'failed'
REVOKED = 'error'

#: Nova's ways to say that it will never evacuate this server.
REFUSALS = (
    exception.OperationNotSupportedForVTPM,
    exception.ForbiddenWithShare,
    exception.ForbiddenPortsWithAccelerator,
    exception.ForbiddenWithAccelerators,
    exception.ExtendedResourceRequestOldCompute,
)

_MIGRATIONS = models.Migration.__table__


@dataclasses.dataclass(frozen=True)
class Progress:
    """A server and one of its migration records, read in one statement."""

    #: None if the server is deleted, or has no host.
    host: str | None
    task_state: str | None
    #: None if there is no such record.
    status: str | None
    destination: str | None


def acting_context(
    context: types.Context, user_id: str | None,
) -> types.Context:
    """Return a context for one move, with a token that crosses RPC.

    The destination needs one to find Glance and to read an image from it.
    """
    context = contexts.renewed(context)
    context.user_id = user_id
    auth = contexts.auth_plugin()
    if auth is not None:
        access = auth.get_access(
            service_auth.get_service_auth_session(contexts.AUTH_GROUP))
        context.auth_token = access.auth_token
        context.user_id = user_id or access.user_id
        context.project_id = access.project_id
        context.roles = access.role_names
        context.service_catalog = nova_context.RequestContext(
            is_admin=True, overwrite=False,
            service_catalog=list(map(
                _as_middleware_gives_it, access.service_catalog.catalog)),
        ).service_catalog
    return context


def _as_middleware_gives_it(service: dict[str, ty.Any]) -> dict[str, ty.Any]:
    """Put a catalog entry in the v2 form, the only one that Nova reads."""
    regions: dict[str | None, dict[str, str | None]] = {}
    for endpoint in service.get('endpoints', ()):
        region = endpoint.get('region')
        regions.setdefault(region, {'region': region})[
            f'{endpoint["interface"]}URL'] = endpoint['url']
    return {'type': service['type'], 'name': service.get('name'),
            'endpoints': list(regions.values())}


class _Claimed:
    """Stands in for the scheduler, which has already chosen and claimed."""

    def __init__(self, selection: scheduler.Selection) -> None:
        self._selection = selection

    def select_destinations(self, *args: object, **kwargs: object) -> ty.Any:
        return [[self._selection]]


class _Asked:
    """Stands in for Neutron, whose answer the claim was made for."""

    def __init__(self, needs: scheduler.PortNeeds) -> None:
        self._needs = needs

    def get_requested_resource_for_instance(
        self, *args: object,
    ) -> scheduler.PortNeeds:
        return self._needs


class _InThisConductor:
    """Stands in for the API's cast to a conductor, as we are in one."""

    def __init__(
        self,
        service: types.Service,
        selection: scheduler.Selection,
        port_needs: scheduler.PortNeeds | None,
        last_check: abc.Callable[[int], None],
    ) -> None:
        self._manager = copy.copy(service.manager.compute_task_mgr)
        self._manager.query_client = _Claimed(selection)
        if port_needs is not None:
            self._manager.network_api = _Asked(port_needs)
        self._last_check = last_check

    def rebuild_instance(self, context: types.Context, **args: ty.Any) -> None:
        self._last_check(objects.Migration.get_by_instance_and_status(
            context, args['instance'].uuid, ACCEPTED).id)
        self._manager.rebuild_instance(context, **args)


def launch(
    service: types.Service,
    context: types.Context,
    instance: types.Instance,
    selection: scheduler.Selection,
    *,
    power_on: bool,
    needs_disk: bool,
    last_check: abc.Callable[[int], None],
    port_needs: scheduler.PortNeeds | None = None,
) -> None:
    """Take Nova's steps in the API and the conductor, up to the cast.

    :param needs_disk: make the destination refuse if it cannot see the disk.
    :param last_check: gets the migration's id once the server is marked, and
        its object refreshed. It raises to call the move off.
    :param port_needs: spares asking Neutron for them again.
    """
    api = copy.copy(servers.compute_api())
    api.compute_task_api = _InThisConductor(
        service, selection, port_needs, last_check)
    # The destination can build a guest for any state. Only the API's check
    # is narrower, and it looks at the object; the row keeps its state.
    servers.mirror(instance, {'vm_state': vm_states.ACTIVE})
    api.evacuate(
        context, instance, selection.service_host,
        on_shared_storage=needs_disk or None, force=False,
        target_state=None if power_on else vm_states.STOPPED)


@db.pick_context_manager_reader
def progress(
    context: types.Context, migration_ids: abc.Mapping[str, int | None],
) -> dict[str, Progress]:
    """Read the migrations that are given, by their servers' ids."""
    server, migration = rows.INSTANCES.c, _MIGRATIONS.c
    found = {
        uuid: Progress(*rest) for uuid, *rest in context.session.execute(
            sa.select(server.uuid, server.host, server.task_state,
                      migration.status, migration.dest_compute)
            .outerjoin(_MIGRATIONS, sa.and_(
                migration.instance_uuid == server.uuid,
                migration.id.in_(
                    [each for each in migration_ids.values() if each])))
            .where(server.deleted == 0, server.uuid.in_(migration_ids)))}
    gone = Progress(None, None, None, None)
    return {uuid: found.get(uuid, gone) for uuid in migration_ids}


def swap_status(
    context: types.Context, migration_id: int, old: str, new: str,
    **values: str,
) -> bool:
    """Change a migration's status if it is ``old``, from any service."""
    if rpc.has_database():
        return _swap_status(context, migration_id, old, new, values)
    try:
        return rpc.conductor().call(
            context, 'swap_migration_status', migration_id=migration_id,
            old=old, new=new, values=values)
    except messaging.MessagingException as error:
        if not evacuation_hosts.lacks_plugin(error):
            raise
    # Nova's own evacuate has to work while the conductors await the plugin.
    migration = objects.Migration.get_by_id(context, migration_id)
    if migration.status != old:
        return False
    for name, value in {'status': new, **values}.items():
        setattr(migration, name, value)
    migration.save()
    return True


@oslo_db_api.wrap_db_retry(max_retries=5, retry_on_deadlock=True)
@db.pick_context_manager_writer
def _swap_status(
    context: types.Context, migration_id: int, old: str, new: str,
    values: abc.Mapping[str, str],
) -> bool:
    return bool(context.session.execute(
        sa.update(_MIGRATIONS)
        .filter_by(id=migration_id, status=old, deleted=0)
        .values(status=new, updated_at=clock.now(), **values)).rowcount)


@db.pick_context_manager_reader
def last_fault(
    context: types.Context, server_id: str, since: ty.Any,
) -> str | None:
    """Return the gist of what a destination raised."""
    fault = models.InstanceFault.__table__.c
    return context.session.scalar(
        sa.select(fault.message)
        .where(fault.instance_uuid == server_id, fault.created_at >= since)
        .order_by(fault.id.desc()).limit(1))

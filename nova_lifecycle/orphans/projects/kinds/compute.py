# SPDX-License-Identifier: Apache-2.0
"""Nova's servers, server groups and quotas, and our own retention rules."""

from collections import abc
import functools
import typing as ty

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import projects
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.orphans.projects.kinds import base
from nova_lifecycle.orphans import store as findings
from nova_lifecycle.rebuild import service as rebuilds
from nova_lifecycle import states
from nova_lifecycle.trash import service as trash

T = ty.TypeVar('T')

_PAGE_LENGTH = 500


def in_every_cell(
    context: types.Context,
    query: abc.Callable[[types.Context], abc.Iterable[T]],
) -> list[T]:
    by_cell, away = cells.gather(context, query, cells.all_cells(context))
    if away:
        raise exceptions.Unavailable(
            f'These cells did not answer: {", ".join(away)}.')
    return [each for found in by_cell.values() for each in found]


def why_kept(server: projects.Server) -> str | None:
    """Say what someone has done to keep a server."""
    if server.protected:
        return 'It is protected.'
    if states.is_trashed_or_entering(server) and (
            server.deleted_at == trash.HELD):
        return 'It is held in the trash.'
    return None


class Server(base.Kind):
    """A scan reads these itself. They go by way of the trash."""

    order = 30

    def of_all(self) -> base.Resources:
        return ()

    @functools.cached_property
    def _released(self) -> dict[str, frozenset[str]]:
        """By server, what it gave up in the trash, and a restore takes."""
        found: dict[str, frozenset[str]] = {}
        after = ''
        while page := trash.manifests(self.context, _PAGE_LENGTH, after):
            after = page[-1].server_id
            found.update(
                (each.server_id, _named_in(each.contents)) for each in page)
        return found

    def _resources(self, servers: list[projects.Server]) -> base.Resources:
        groups: dict[str, str] = {}
        for some in base.batches([each.id for each in servers], _PAGE_LENGTH):
            groups |= projects.memberships(self.context, some)
        for server in servers:
            copies = base.ids(*(
                copy.image_id
                for copy in rebuilds.copies_of(self.context, server.id)))
            yield base.Resource(
                self.name, server.id, server.project_id, server.name,
                # The project's id stands for its quotas and its rule.
                needs=copies | base.ids(
                    *server.uses, groups.get(server.id), server.project_id,
                    *self._released.get(server.id, ())),
                takes=copies | server.takes,
                stays=why_kept(server) or self._why_not_trash(server))

    def _why_not_trash(self, server: projects.Server) -> str | None:
        if states.is_trashed_or_entering(server):
            return None
        if not server.launched:
            return ('It was never launched, and the trash does not take such '
                    'servers. Use "openstack server delete".')
        if not trash.retention_of(self.context, server.project_id).seconds:
            return ("The trash is off, or the project's retention is 0, so it "
                    'could not be restored.')
        if not findings.get(self.context, server.id):
            return 'The last scan saw no orphan in it. Scan again.'
        return None

    def of_project(
        self, project_id: str, known: abc.Sequence[str],
    ) -> base.Resources:
        return self._resources(in_every_cell(
            self.context, lambda cell: projects.servers_of(cell, project_id)))

    def _with(self, ids: abc.Sequence[str]) -> base.Resources:
        for some in base.batches(ids, _PAGE_LENGTH):
            yield from self._resources(in_every_cell(
                self.context,
                functools.partial(projects.servers_with, ids=some)))

    def get(self, resource_id: str) -> base.Resource | None:
        return next(iter(self._with([resource_id])), None)

    def users_of(self, wanted: base.Ids) -> base.Resources:
        every = {each for of_kind in wanted.values() for each in of_kind}
        return self._with([
            *wanted.get('image', ()), *wanted.get('volume', ()),
            *projects.memberships(
                self.context, wanted.get('server_group', ())),
            *(server_id for server_id, named in self._released.items()
              if named & every)])


def _named_in(manifest: ty.Any) -> frozenset[str]:
    return base.ids(
        manifest['group'],
        *(volume['volume_id'] for volume in manifest['volumes']),
        *(each for port in manifest['ports'] for each in (
            port['id'], port.get('network_id'),
            *port.get('security_groups', ()),
            *(address['id'] for address in port['floating']))))


class ServerGroup(base.Kind):
    order = 40
    immovable = 'No server that moves is a member.'

    def _list(self, **filters: str) -> base.Resources:
        return (base.Resource(self.name, *group)
                for group in projects.groups(self.context, **filters))

    def of_all(self) -> base.Resources:
        return self._list()

    def of_project(
        self, project_id: str, known: abc.Sequence[str],
    ) -> base.Resources:
        return self._list(project_id=project_id)

    def get(self, resource_id: str) -> base.Resource | None:
        return next(iter(self._list(uuid=resource_id)), None)

    def delete(self, resource: base.Resource) -> None:
        projects.delete_group(self.context, resource.id)


class Quota(base.Setting):
    order = 200

    def of_all(self) -> base.Resources:
        return map(self.resource, projects.with_quotas(self.context))

    def get(self, resource_id: str) -> base.Resource | None:
        found = projects.with_quotas(self.context, project_id=resource_id)
        return self.resource(resource_id) if found else None

    def delete(self, resource: base.Resource) -> None:
        projects.delete_quotas(self.context, resource.id)


class RetentionRule(base.Setting):
    order = 230

    def of_all(self) -> base.Resources:
        marker = None
        while page := trash.rules(self.context, _PAGE_LENGTH, marker):
            marker = page[-1].project_id
            yield from (self.resource(rule.project_id) for rule in page)

    def get(self, resource_id: str) -> base.Resource | None:
        found = trash.rule_of(self.context, resource_id)
        return self.resource(resource_id) if found else None

    def delete(self, resource: base.Resource) -> None:
        trash.delete_rule(self.context, resource.id)

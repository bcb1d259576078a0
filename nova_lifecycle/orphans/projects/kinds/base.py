# SPDX-License-Identifier: Apache-2.0
"""What a kind of resource must say and do. Each is a stevedore plugin."""

from collections import abc
import functools
import typing as ty

import stevedore

from nova_lifecycle.adapters import sdk
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.orphans.projects import records

NAMESPACE = 'nova_lifecycle.resource_kinds'

#: The most ids in one query: a request's line may have 8 kB.
IDS_IN_QUERY = 50

Resource = records.Resource
Resources: ty.TypeAlias = abc.Iterable[Resource]
#: Ids, by kind.
Ids: ty.TypeAlias = abc.Mapping[str, abc.Sequence[str]]
#: In place of a kind: what a delete would take, and the project does not own.
TAKEN = ''


def ids(*values: str | None) -> frozenset[str]:
    return frozenset(filter(None, values))


def batches(
    values: abc.Sequence[str], size: int = IDS_IN_QUERY,
) -> abc.Iterator[abc.Sequence[str]]:
    for start in range(0, len(values), size):
        yield values[start:start + size]


class Kind:
    """Methods raise ``exceptions.Unavailable`` unless they know."""

    #: Its place in a purge. What it needs has a higher one.
    order: ty.ClassVar[int]
    #: False if its service can only be asked about one project at a time.
    scanned: ty.ClassVar[bool] = True
    #: Why a transfer leaves it with the deleted project.
    immovable: ty.ClassVar[str] = 'Its service cannot change its project.'

    def __init__(
        self, name: str, context: types.Context, services: sdk.Services,
    ) -> None:
        self.name, self.context, self.services = name, context, services

    def of_all(self) -> Resources:
        """List every project's, with calls that grow only with pages."""
        raise NotImplementedError()

    def of_project(
        self, project_id: str, known: abc.Sequence[str],
    ) -> Resources:
        """List one project's, each with all that bears on its fate.

        :param known: the ids that are on the project's list.
        """
        return (each for each in self.of_all()
                if each.project_id == project_id)

    def get(self, resource_id: str) -> Resource | None:
        """Read one afresh, whoever owns it; None if it is gone."""
        raise NotImplementedError()

    def users_of(self, wanted: Ids) -> Resources:
        """List those of any project that may need one of these."""
        return ()

    def delete(self, resource: Resource) -> None:
        """Begin its delete, by id. Raise ``sdk.Refused`` for a no."""
        raise NotImplementedError()


class Setting(Kind):
    """A quota or a rule, whose id is its project's."""

    immovable = 'The other project keeps its own.'

    def resource(self, project_id: str) -> Resource:
        return Resource(self.name, project_id, project_id)

    def of_project(
        self, project_id: str, known: abc.Sequence[str],
    ) -> Resources:
        return filter(None, [self.get(project_id)])


class Listed(Kind):
    """A kind that another service lists, and that the SDK deletes."""

    collection: ty.ClassVar[sdk.Collection]
    #: The field that names its project. Policy may leave it out of a reply.
    owner_field: ty.ClassVar[str] = 'project_id'
    #: The method of the SDK's proxy.
    delete_with: ty.ClassVar[str]
    #: By a kind that it may need, the query parameter that takes those ids.
    filters: ty.ClassVar[abc.Mapping[str, str]] = {}

    def describe(self, fields: sdk.Json) -> dict[str, ty.Any] | None:
        """Return values for its `Resource`; None to pass over it."""
        return {}

    def examine(self, resource: Resource) -> Resource:
        """Add what takes a call for each resource, which no scan makes."""
        return resource

    def _read(self, fields: sdk.Json) -> Resource | None:
        try:
            values = self.describe(fields)
            return None if values is None else Resource(
                self.name, fields['id'], fields[self.owner_field] or '',
                **{'name': fields.get('name') or None, **values},
                fields=fields)
        except KeyError as error:
            raise sdk.Unread(
                f'The {self.collection.service} service does not show '
                f'{error} to the user of [lifecycle_auth]. Check its policy.',
            ) from error

    def list(self, **filters: ty.Any) -> Resources:
        return filter(None, map(
            self._read, self.services.list(self.collection, **filters)))

    def of_all(self) -> Resources:
        return self.list()

    def of_project(
        self, project_id: str, known: abc.Sequence[str],
    ) -> Resources:
        # A service may ignore a filter, so it is never what decides.
        return (
            self.examine(each) for each
            in self.list(**{self.collection.owner_filter: project_id})
            if each.project_id == project_id)

    def get(self, resource_id: str) -> Resource | None:
        fields = self.services.show(self.collection, resource_id)
        resource = self._read(fields) if fields else None
        return resource and self.examine(resource)

    def users_of(self, wanted: Ids) -> Resources:
        for kind, parameter in self.filters.items():
            for some in batches(wanted.get(kind, ())):
                yield from self.list(**{parameter: some})

    def delete(self, resource: Resource) -> None:
        with self.services.changing(self.collection.service) as proxy:
            getattr(proxy, self.delete_with)(resource.id)


def _fail(manager: object, entry_point: object, error: BaseException) -> None:
    # A kind that is left out would hold nothing back.
    raise error


@functools.cache
def _installed() -> dict[str, type[Kind]]:
    found: ty.Any = stevedore.ExtensionManager(
        NAMESPACE, on_load_failure_callback=_fail)
    return {each.name: each.plugin for each in sorted(
        found, key=lambda each: (each.plugin.order, each.name))}


def order() -> dict[str, int]:
    return {name: kind.order for name, kind in _installed().items()}


def load(
    context: types.Context,
    after_page: abc.Callable[[], object] = lambda: None,
) -> dict[str, Kind]:
    """Return the kinds that are not skipped, in the order of a purge."""
    services = sdk.Services(after_page)
    return {name: kind(name, context, services)
            for name, kind in _installed().items()
            if name not in conf.CONF.lifecycle.orphan_skipped_kinds}

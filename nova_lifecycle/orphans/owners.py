# SPDX-License-Identifier: Apache-2.0
"""Who exists, and who can reach a project."""

from collections import abc
import functools
import typing as ty

from oslo_log import log as logging

from nova_lifecycle.adapters import keystone
from nova_lifecycle.adapters import types
from nova_lifecycle.orphans import records
from nova_lifecycle.orphans import scan_store

LOG = logging.getLogger(__name__)

Kind = keystone.Kind

#: A page of a list costs Keystone about as much as this many look-ups.
PAGE_COST = 50
#: Asked for no limit, Keystone cuts a list short and links to no next page.
PAGE_LENGTH = 1000

#: Names someone whom Nova has just let in, and who therefore exists.
Caller: ty.TypeAlias = types.Context | scan_store.Scan


class Directory:
    """Keystone's answers during one scan or one action.

    Nothing is asked twice. Every method may raise ``KeystoneError``.
    """

    def __init__(self, caller: Caller) -> None:
        self._client = keystone.Client()
        self._caller = caller
        self._answers: dict[tuple[Kind, str], keystone.Entity | None] = {}
        self._members: dict[str, list[str]] = {}
        self._sees_others: set[Kind] = set()
        self._is_federated = functools.cache(
            self._client.has_identity_provider)
        self._map_all_users = functools.cache(self._list_every_domain)
        self._groups = functools.cache(self._client.groups_with_role)

    def look_up(self, kind: Kind, entity_id: str) -> keystone.Entity | None:
        if (kind, entity_id) not in self._answers:
            entity = self._client.show(kind, entity_id)
            if (entity is None and kind is Kind.USER and
                    self._client.is_unmapped(entity_id)):
                entity = self._look_up_unmapped(entity_id)
            self._remember(kind, entity_id, entity)
        return self._answers[kind, entity_id]

    def forget(self, kind: Kind, entity_id: str) -> None:
        """Have the next question about an owner put to Keystone again."""
        self._answers.pop((kind, entity_id), None)

    def _look_up_unmapped(self, user_id: str) -> keystone.Entity | None:
        """After a ``mapping_purge``, living LDAP users answer 404 too."""
        mapped_all = self._map_all_users()
        entity = self._client.show(Kind.USER, user_id)
        if entity or mapped_all:
            return entity
        LOG.warning(
            'Keystone has no mapping for user %s and lists only a part of '
            'its directory, so the user is taken to exist. Run '
            '"keystone-manage mapping_populate".', user_id)
        return keystone.Entity(user_id, True, None)

    def _list_every_domain(self) -> bool:
        """Have Keystone map the users anew. Return whether it listed all."""
        domains, more = self._client.page(Kind.DOMAIN, limit=PAGE_LENGTH)
        return all([not more, *(self._list_domain(each) for each in domains)])

    def _list_domain(self, domain: keystone.Entity) -> bool:
        marker = None
        while True:
            users, after = self._client.page(
                Kind.USER, domain_id=domain.id, limit=PAGE_LENGTH,
                marker=marker)
            if after is None or not any(
                    keystone.MAPPED_ID.fullmatch(each.id) for each in users):
                return True
            if after == marker:  # The LDAP driver ignores it.
                return False
            marker = after

    def _remember(
        self, kind: Kind, entity_id: str, entity: keystone.Entity | None,
    ) -> None:
        self._answers[kind, entity_id] = entity
        if entity and kind is not Kind.DOMAIN and (
                kind not in self._sees_others):
            own = self._client.own(kind)
            if own is None or own.id != entity.id:
                self._sees_others.add(kind)

    def preload(
        self,
        kind: Kind,
        ids: abc.Set[str],
        after_page: abc.Callable[[], None],
    ) -> None:
        """Find many living owners by listing, where that is cheaper.

        Absence from a list proves nothing: it may be cut short, or cover one
        domain only. So a list that fails is no error either.
        """
        missing, marker = set(ids), None
        for _page in range(len(ids) // PAGE_COST):
            try:
                entities, marker = self._client.page(
                    kind, limit=PAGE_LENGTH, marker=marker)
            except keystone.KeystoneError as error:
                LOG.info('Looking up each %s by itself: %s', kind, error)
                return
            for entity in entities:
                if entity.id in missing:
                    missing.remove(entity.id)
                    self._remember(kind, entity.id, entity)
            after_page()
            if marker is None or len(missing) < PAGE_COST:
                return

    def is_deleted(self, kind: Kind, entity_id: str) -> bool:
        if self.look_up(kind, entity_id):
            return False
        if kind not in self._sees_others:
            self._prove_sight(kind)
        return True

    def _prove_sight(self, kind: Kind) -> None:
        """Look up an owner that must exist, before any 404 is believed."""
        own = self._client.own(kind)
        own_id = own and own.id
        witness = getattr(self._caller, f'{kind}_id')
        if witness in (None, own_id):
            # Anyone may see themselves, but only the privileged may list.
            listed, _marker = self._client.page(
                kind, limit=2, domain_id=own and own.domain_id)
            witness = next(
                (each.id for each in listed if each.id != own_id), own_id)
        if not witness or not self.look_up(kind, witness):
            raise keystone.KeystoneError(
                f'Keystone says that {kind} {witness} does not exist, though '
                f'it does, so its word on deleted owners cannot be taken. '
                f'Check that [lifecycle_auth] logs in to the Keystone of this '
                f'cloud, with the admin role.')
        self._sees_others.add(kind)

    def reason(self, project_id: str, user_id: str) -> records.Reason | None:
        """Return why a server of these owners is an orphan, if it is."""
        if self.is_deleted(Kind.PROJECT, project_id):
            return records.Reason.PROJECT_DELETED
        if self.is_deleted(Kind.USER, user_id):
            return records.Reason.USER_DELETED
        return None

    def can_log_in(self, user_id: str) -> bool:
        user = self.look_up(Kind.USER, user_id)
        if not user or not user.enabled:
            return False
        # A disabled domain leaves its users marked as enabled.
        domain = user.domain_id and self.look_up(Kind.DOMAIN, user.domain_id)
        return not domain or domain.enabled

    def _users_with_role(self, project_id: str) -> list[str]:
        if project_id not in self._members:
            self._members[project_id] = self._client.users_with_role(
                project_id)
        return self._members[project_id]

    def _mappable_groups(self, project_id: str) -> set[str]:
        """Return the groups through which a federated user could come in.

        A mapping puts users in groups as they log in, and Keystone never lists
        them as members. So any group with a role may have some.
        """
        groups: set[str] = set()
        if not self._is_federated():
            return groups
        project = self.look_up(Kind.PROJECT, project_id)
        inherited = False
        while project:
            groups |= self._groups(Kind.PROJECT, project.id, inherited)
            if not project.parent_id or project.parent_id == project.domain_id:
                return groups | self._groups(
                    Kind.DOMAIN, project.domain_id, True)
            project = self.look_up(Kind.PROJECT, project.parent_id)
            inherited = True
        return groups

    def has_role(self, project_id: str, user: keystone.Entity) -> bool | None:
        """Return None if only the user's next login would tell."""
        if user.id in self._users_with_role(project_id):
            return True
        if user.federated and (groups := self._mappable_groups(project_id)):
            mapped = self._client.mapped_groups(user.id)
            return bool(mapped & groups) if mapped else None
        return False

    def is_reachable(self, project_id: str) -> bool:
        if not self.look_up(Kind.PROJECT, project_id):
            return False
        # Those already looked up come first, since they cost nothing.
        return any(map(self.can_log_in, sorted(
            self._users_with_role(project_id),
            key=lambda user_id: (Kind.USER, user_id) not in self._answers,
        ))) or bool(self._mappable_groups(project_id))

# SPDX-License-Identifier: Apache-2.0
"""Ask Keystone about owners, as ``[lifecycle_auth]``.

Whatever is not plainly Keystone's own yes or no is an error.
"""

from collections import abc
import contextlib
import dataclasses
import enum
import functools
import re
import typing as ty
from urllib import parse

from keystoneauth1 import exceptions as ks_exceptions
from keystoneauth1 import loading
from keystoneauth1 import session as ks_session
from nova import utils as nova_utils

from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle import conf
from nova_lifecycle import exceptions

#: The hash that Keystone gives a user of LDAP, or of a federation.
MAPPED_ID = re.compile('[0-9a-f]{64}')


class Kind(enum.StrEnum):
    USER = 'user'
    PROJECT = 'project'
    DOMAIN = 'domain'


@dataclasses.dataclass(frozen=True, slots=True)
class Entity:
    id: str
    enabled: bool
    domain_id: str | None
    #: A project's; that of a project at the top is its domain.
    parent_id: str | None = None
    federated: bool = False


class KeystoneError(exceptions.Unavailable):
    """Keystone gave no answer that says whether an owner exists."""


def new_session() -> ks_session.Session:
    """Return a session that, unlike Nova's own, always has a time-out."""
    return loading.load_session_from_conf_options(
        conf.CONF, contexts.AUTH_GROUP, auth=contexts.auth_plugin(),
        timeout=conf.CONF.lifecycle.orphan_request_timeout)


@contextlib.contextmanager
def asking(what: str) -> abc.Iterator[None]:
    try:
        yield
    except ks_exceptions.ConnectTimeout as error:
        raise KeystoneError(
            f'Keystone timed out after '
            f'{conf.CONF.lifecycle.orphan_request_timeout} s when asked for '
            f'{what}. Try again when it answers.') from error
    except ks_exceptions.HttpError as error:
        raise KeystoneError(
            f'Keystone did not log in the user of [lifecycle_auth]: HTTP '
            f'{error.http_status}. Check those credentials, and Keystone.',
        ) from error
    except ks_exceptions.ClientException as error:
        raise KeystoneError(
            f'Keystone could not be reached when asked for {what}: '
            f'{str(error)[:300]}') from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise KeystoneError(
            f"The reply about {what} is not in Keystone's form. Check the "
            f'identity endpoint, and any proxy in front of it.') from error


def _require_ok(response: ty.Any, what: str) -> None:
    status = response.status_code
    if status == 200:
        return
    if status in (401, 403):
        raise KeystoneError(
            f'Keystone refused to show {what}: HTTP {status}. The user of '
            f'[lifecycle_auth] needs the admin role.')
    if status == 404:
        raise KeystoneError(
            f"The HTTP 404 for {what} is not Keystone's own answer. Check the "
            f'identity endpoint, and any proxy in front of it.')
    raise KeystoneError(
        f'Keystone answered HTTP {status} when asked for {what}. Try again '
        f'when it is well.')


def _says_absent(response: ty.Any, kind: Kind) -> bool:
    # The message need not hold the id that was asked for: with LDAP it names
    # the directory's own id, or the domain if that is gone.
    try:
        error = response.json()['error']
        return response.status_code == error['code'] == 404 and bool(
            re.match(f'Could not find ({kind}|domain)\\b', error['message']))
    except (ValueError, KeyError, TypeError):
        return False


def _entity(body: abc.Mapping[str, ty.Any]) -> Entity:
    return Entity(
        body['id'], body.get('enabled') is not False, body.get('domain_id'),
        body.get('parent_id'), bool(body.get('federated')))


class Client:
    """Each method makes one call, and raises :class:`KeystoneError`."""

    @functools.cached_property
    def _adapter(self) -> ty.Any:
        if not conf.has_credentials():
            raise KeystoneError(
                'Owners cannot be looked up: [lifecycle_auth] in nova.conf '
                'has no credentials for Keystone.')
        session = new_session()
        return nova_utils.get_ksa_adapter(
            'identity', ksa_auth=session.auth, ksa_session=session,
            min_version=(3, 0), max_version=(3, 'latest'))

    def _get(self, path: str, **params: ty.Any) -> ty.Any:
        return self._adapter.get(
            path, params=params, log=False,
            headers={'Accept': 'application/json', 'Accept-Language': 'en-US'})

    def own(self, kind: Kind) -> Entity | None:
        """Return our own user or project, from our token."""
        with asking('a token'):
            session = self._adapter.session
            token = session.auth.get_access(session)
            own_id = getattr(token, f'{kind}_id')
            return own_id and Entity(
                own_id, True, getattr(token, f'{kind}_domain_id'))

    def show(self, kind: Kind, entity_id: str) -> Entity | None:
        """Return None only if Keystone itself says that there is none."""
        what = f'{kind} {entity_id}'
        with asking(what):
            response = self._get(f'/{kind}s/{parse.quote(entity_id, safe="")}')
            if response.status_code == 404 and _says_absent(response, kind):
                return None
            _require_ok(response, what)
            return _entity(response.json()[kind])

    def is_unmapped(self, user_id: str) -> bool:
        """Whether a 404 may only mean that the user's id is not mapped.

        Keystone names a directory's own id if it got as far as asking there.
        """
        if not MAPPED_ID.fullmatch(user_id):
            return False
        with asking(f'user {user_id}'):
            return f'user: {user_id}' in self._get(f'/users/{user_id}').text

    def page(
        self, kind: Kind, **params: ty.Any,
    ) -> tuple[list[Entity], str | None]:
        """Return a page of a list, and the marker of the next if any."""
        what = f'the list of {kind}s'
        with asking(what):
            response = self._get(f'/{kind}s', **params)
            _require_ok(response, what)
            body = response.json()
            link = body.get('links', {}).get('next') or ''
            markers = parse.parse_qs(parse.urlsplit(link).query).get('marker')
            return (list(map(_entity, body[f'{kind}s'])),
                    markers[-1] if markers else None)

    def _list(self, path: str, what: str, **params: ty.Any) -> ty.Any:
        response = self._get(path, **params)
        _require_ok(response, what)
        return response.json()[path.rpartition('/')[2]]

    def users_with_role(self, project_id: str) -> list[str]:
        """Include roles that come through a group, or by inheritance.

        Keystone leaves out the users whom a federated mapping put in a group.
        """
        what = f'the roles in project {project_id}'
        with asking(what):
            return sorted({each['user']['id'] for each in self._list(
                '/role_assignments', what, effective='true',
                **{'scope.project.id': project_id})})

    def roles_of(self, user_id: str, project_id: str) -> set[str]:
        """Return the names of those that a new token would have."""
        what = f'the roles of user {user_id}'
        with asking(what):
            return {each['role']['name'] for each in self._list(
                '/role_assignments', what, effective='true',
                include_names='true',
                **{'user.id': user_id, 'scope.project.id': project_id})}

    def groups_with_role(
        self, kind: Kind, entity_id: str, inherited: bool,
    ) -> set[str]:
        """:param inherited: ask about roles on the projects below it."""
        what = f'the roles in {kind} {entity_id}'
        with asking(what):
            return {
                each['group']['id'] for each in self._list(
                    '/role_assignments', what,
                    **{f'scope.{kind}.id': entity_id})
                if 'group' in each and
                ('OS-INHERIT:inherited_to' in each['scope']) == inherited}

    def has_identity_provider(self) -> bool:
        what = 'the identity providers'
        with asking(what):
            return any(each['enabled'] for each in self._list(
                '/OS-FEDERATION/identity_providers', what))

    def mapped_groups(self, user_id: str) -> set[str]:
        """Return the groups of a user's last login, until they expire."""
        what = f'the groups of user {user_id}'
        with asking(what):
            return {
                each['id'] for each in self._list(
                    f'/users/{parse.quote(user_id, safe="")}/groups', what)
                if each.get('membership_expires_at')}

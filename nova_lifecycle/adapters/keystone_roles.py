# SPDX-License-Identifier: Apache-2.0
"""Act in another project, as the user of ``[lifecycle_auth]``."""

import copy
from urllib import parse

from keystoneauth1 import loading

from nova_lifecycle.adapters import keystone
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions

_OTHER_SCOPES = (
    'project_name', 'project_domain_id', 'project_domain_name', 'domain_id',
    'domain_name', 'system_scope', 'trust_id')


class Client(keystone.Client):

    def name_of(self, kind: keystone.Kind, entity_id: str) -> str | None:
        with keystone.asking(f'{kind} {entity_id}'):
            response = self._get(f'/{kind}s/{parse.quote(entity_id, safe="")}')
            return response.json()[kind].get('name') if response.ok else None

    def _own_id(self) -> str:
        user = self.own(keystone.Kind.USER)
        return user.id if user else ''

    def has_role(self, project_id: str, role: str) -> bool:
        return role in self.roles_of(self._own_id(), project_id)

    def set_role(self, project_id: str, role: str, held: bool) -> None:
        """Give our own user a role, or take it away. Safe to repeat."""
        what = f'the role {role} in project {project_id}'
        with keystone.asking(what):
            found = self._list('/roles', what, name=role)
            status = self._adapter.request(
                f'/projects/{parse.quote(project_id, safe="")}/users/'
                f'{self._own_id()}/roles/{found[0]["id"]}',
                'PUT' if held else 'DELETE', raise_exc=False,
            ).status_code if found else 404
        if status == 204 or (status == 404 and not held):
            return
        raise (exceptions.Conflict if status in (403, 404)
               else keystone.KeystoneError)(
            f'Keystone answered HTTP {status} when the user of '
            f'[lifecycle_auth] asked to {"have" if held else "give up"} '
            f'{what}. Check that both exist, and [lifecycle] transfer_role.')


def can_change_project() -> bool:
    """An application credential is good for one project only."""
    return 'applicationcredential' not in (
        conf.CONF[conf.auth_group()].auth_type or '')


def context_in(
    context: types.Context, project_id: str | None = None,
) -> types.Context:
    """Return a context whose token is ours, for a project or for our own."""
    context = copy.copy(contexts.with_service_auth(context))
    # Or Nova's clients would use the credentials of their own sections.
    context.is_admin = False
    if project_id:
        context.user_auth_plugin = loading.load_auth_from_conf_options(
            conf.CONF, contexts.AUTH_GROUP, project_id=project_id,
            **dict.fromkeys(_OTHER_SCOPES))
    own = None if project_id else keystone.Client().own(keystone.Kind.PROJECT)
    context.project_id = own.id if own else project_id
    return context

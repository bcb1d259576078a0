# SPDX-License-Identifier: Apache-2.0
"""Ask Keystone whether a user can have a server in a project."""

from nova_lifecycle.adapters import keystone
from nova_lifecycle import exceptions

Kind = keystone.Kind


def _living(client: keystone.Client, kind: Kind, id: str) -> keystone.Entity:
    entity = client.show(kind, id)
    if entity is None:
        raise exceptions.BadRequest(
            f'{kind.capitalize()} {id} does not exist. Name a {kind} that '
            f'does, by its id.')
    # A disabled domain leaves what is in it marked as enabled.
    domain = entity.domain_id and client.show(Kind.DOMAIN, entity.domain_id)
    if not entity.enabled or (domain and not domain.enabled):
        raise exceptions.BadRequest(
            f'{kind.capitalize()} {id}, or its domain, is disabled. Enable '
            f'it, or choose another {kind}.')
    return entity


def check(user_id: str, project_id: str) -> tuple[str, str, list[str]]:
    """Return both ids as Keystone spells them, and warnings; or refuse."""
    client = keystone.Client()
    project = _living(client, Kind.PROJECT, project_id)
    user = _living(client, Kind.USER, user_id)
    if client.roles_of(user.id, project.id):
        return user.id, project.id, []
    if not user.federated:
        raise exceptions.BadRequest(
            f'User {user_id} has no role in project {project_id}. Grant one, '
            f'or choose another user.')
    return user.id, project.id, [
        f'User {user_id} is federated, and Keystone does not know their '
        f'groups between logins. Check that they are mapped to one with a '
        f'role in project {project_id}.']

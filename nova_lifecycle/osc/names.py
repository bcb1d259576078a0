# SPDX-License-Identifier: Apache-2.0
"""The names of the projects, users and images that replies give IDs of."""

import logging
import typing as ty
from urllib import parse

LOG = logging.getLogger(__name__)

TIMEOUT = 5.0

# Past this many projects, one list is cheaper than a call for each.
_FEW = 20


class Names:
    """Best effort: a name that is gone, or not ours to read, is None."""

    def __init__(self, manager: ty.Any) -> None:
        self._manager = manager
        self._known: dict[tuple[str, str], str | None] = {}
        self._away: set[str] = set()
        self._projects_asked = 0

    def of(self, kind: str, item_id: str | None) -> str | None:
        """The name of a ``project``, ``user`` or ``image``."""
        if not item_id:
            return None
        service = 'image' if kind == 'image' else 'identity'
        if (kind, item_id) not in self._known and service not in self._away:
            try:
                self._known[kind, item_id] = self._read(service, kind, item_id)
            except Exception as error:
                LOG.info('Could not read the name of a %s: %s', kind, error)
                self._away.add(service)
        return self._known.get((kind, item_id))

    def _read(self, service: str, kind: str, item_id: str) -> str | None:
        token = self._manager.auth_ref
        if token and (kind, item_id) == ('project', token.project_id):
            return token.project_name
        if token and (kind, item_id) == ('user', token.user_id):
            return token.username
        if kind == 'project':
            self._projects_asked += 1
            if self._projects_asked == _FEW:
                listing = self._get(service, '/projects')
                for each in listing.get('projects', ()):
                    self._known[kind, each['id']] = each['name']
        reply = self._get(service, f'/{kind}s/{parse.quote(item_id, safe="")}')
        # Glance has no envelope.
        return reply.get(kind, reply).get('name')

    def _get(self, service: str, url: str) -> dict[str, ty.Any]:
        response = getattr(self._manager.sdk_connection, service).get(
            url, raise_exc=False, timeout=TIMEOUT, connect_retries=0)
        if response.status_code in (403, 404):
            return {}
        response.raise_for_status()
        return response.json()

# SPDX-License-Identifier: Apache-2.0
"""Read the servers that a dialog is about."""

from collections import abc
import contextlib

from django import http
from django.utils.translation import gettext as _

from nova_lifecycle.osc import client as rest
from nova_lifecycle.policies import servers as rules
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import policy

INDEX = 'horizon:project:instances:index'


def url_name(dialog: str) -> str:
    return f'horizon:project:lifecycle_instances:{dialog}'


def selected(
    request: http.HttpRequest, ids: abc.Sequence[str],
) -> list[api.Item]:
    """Those that still exist, as Nova shows them."""
    client, found = api.client(request), {}
    if len(ids) > api.FEW:
        found = {server['id']: server for server in client.list_all(
            '/servers/detail', 'servers').items}
    for server_id in ids:
        if server_id not in found:
            with contextlib.suppress(rest.NotFound):
                found[server_id] = client.get(
                    api.server_path(server_id))['server']
    return [api.Item(**found[server_id]) for server_id in ids
            if server_id in found and
            found[server_id]['status'] != 'SOFT_DELETED']


@api.once_a_request
def settings(request: http.HttpRequest, server_id: str) -> api.Item:
    return api.Item(
        **api.client(request).get(rest.path('servers', server_id))['server'])


def change(
    request: http.HttpRequest, server_id: str, **values: object,
) -> None:
    api.client(request).put(
        rest.path('servers', server_id), {'server': values})


def act(
    request: http.HttpRequest, server_id: str, action: str,
    options: rest.Json | None = None,
) -> None:
    api.client(request).post(
        rest.path('servers', server_id, 'action'), {action: options})


@api.once_a_request
def _protected(
    request: http.HttpRequest, everywhere: bool,
) -> tuple[set[str], bool]:
    """One page of ids, and whether there are no others."""
    try:
        page = api.client(request).impatient(api.SHORT_TIMEOUT).get(
            rest.path('protected-servers'), all_projects=everywhere)
    except api.FAILURES:
        return set(), False
    return {server['id'] for server in page['servers']}, not (
        page.get('servers_links') or page.get('unavailable_cells'))


def is_protected(
    request: http.HttpRequest, server: api.Item, alone: bool,
) -> bool | None:
    """None if that is unknown. It takes one call for any number of servers.

    :param alone: whether it is the only one that this request asks about.
    """
    if alone:
        try:
            return bool(settings(request, server.id).protected)
        except api.FAILURES:
            return None
    everywhere = policy.allows(request, rules.ALL_PROTECTED) and (
        request.horizon['dashboard'].slug == 'admin' or
        server.tenant_id != request.user.project_id)
    ids, complete = _protected(request, everywhere)
    return server.id in ids or (False if complete else None)


class Dialog(dialogs.Dialog):
    """Has the selection as ``servers``."""

    home = INDEX
    #: The version of the API that it needs.
    version = rest.V1_4

    def load(self) -> None:
        if api.lacks(self.request, version=self.version):
            raise dialogs.Refused(_('This cloud does not offer that.'))
        self.servers = selected(self.request, self.ids)
        if not self.servers:
            raise dialogs.Refused(_('The selected instances no longer exist.'))


class DialogForOne(Dialog):
    """Has the ``server``, and its ``settings``."""

    def load(self) -> None:
        if len(self.ids) > 1:
            raise dialogs.Refused(_('Select only one instance.'))
        super().load()
        (self.server,) = self.servers
        self.settings = settings(self.request, self.server.id)

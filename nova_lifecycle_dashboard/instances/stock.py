# SPDX-License-Identifier: Apache-2.0
"""Every change to Horizon's own classes, which have no hook for actions."""

import typing as ty

from django import http
from django.utils import html
from django.utils.translation import gettext as _
from horizon import exceptions
from openstack_dashboard.dashboards.admin.instances import tables as admin
from openstack_dashboard.dashboards.project.instances import tables as project

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard.instances import actions
from nova_lifecycle_dashboard.instances import servers
from nova_lifecycle_dashboard import outcomes


class _Row(outcomes.Followed):

    def get_data(self, request: http.HttpRequest, server_id: str) -> ty.Any:
        server = super().get_data(request, server_id)  # type: ignore[misc]
        if api.has(request):
            # Administrators still see it, and Horizon would poll for ever.
            if server.status == 'SOFT_DELETED':
                raise exceptions.NotFound()
            if not getattr(server, 'OS-EXT-STS:task_state', None):
                outcomes.tell(request, server)
        return server

    @property
    def status(self) -> bool | None:
        # It is in a list only if that was filtered by this status.
        if self.datum.status == 'SOFT_DELETED' and api.has(self.table.request):
            return True
        return super().status

    def load_cells(self, datum: ty.Any = None) -> None:
        server, request = datum or self.datum, self.table.request
        if api.has(request, 'protection', rest.V1_4):
            # A table has no data when it updates one row.
            server.lifecycle_protected = servers.is_protected(
                request, server, alone=self.table.data is None)
        super().load_cells(datum)  # type: ignore[misc]


def _add_shield(column: ty.Any) -> None:
    padlock = column.transform

    def with_shield(server: ty.Any) -> str:
        if not getattr(server, 'lifecycle_protected', False):
            return padlock(server)
        return html.format_html(
            '{0}<span class="fa fa-fw fa-shield-halved lifecycle-protected" '
            'data-toggle="tooltip" role="img" title="{1}" aria-label="{1}">'
            '</span>', padlock(server),
            _('This instance is protected: it cannot be deleted or rebuilt.'))

    column.transform = with_shield


def _replace(table: ty.Any, action: ty.Any) -> None:
    """Row actions are found by name, so their list keeps Horizon's classes."""
    meta, name = table._meta, action().name
    table.base_actions[name] = action()
    meta.table_actions_menu = tuple(
        action if each.name == name else each
        for each in meta.table_actions_menu)


def _insert(table: ty.Any, before: str | None, *added: ty.Any) -> None:
    listed = list(table._meta.row_actions)
    names = [action.name for action in listed]
    place = names.index(before) if before in names else 0
    listed[place:place] = added
    table._meta.row_actions = tuple(listed)
    table.base_actions.update({action.name: action() for action in added})


def extend() -> None:
    if actions.Protect.name in project.InstancesTable.base_actions:
        return
    for table in (project.InstancesTable, admin.AdminInstancesTable):
        _replace(table, actions.Delete)
        _replace(table, actions.Stop)
        _insert(table, 'soft_reboot', actions.Protect, actions.Unprotect,
                actions.EditSchedule, actions.EditRecovery, actions.Offload,
                actions.UndoRebuild)
        row = table._meta.row_class
        table._meta.row_class = type(row.__name__, (_Row, row), {})
        _add_shield(table.base_columns['locked'])
    _replace(project.InstancesTable, actions.Start)
    _insert(admin.AdminInstancesTable, None, actions.StartOffloaded)
    project.InstancesTable._meta.table_actions_menu += (
        actions.Protect, actions.Unprotect)

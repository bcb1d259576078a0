# SPDX-License-Identifier: Apache-2.0
"""The actions of the Instances tables.

Those that replace Horizon's own are Horizon's own again on a cloud that lacks
the feature.
"""

from collections import abc
import typing as ty

from django import http
from django import shortcuts
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy
from openstack_dashboard.dashboards.project.instances import tables as stock

from nova_lifecycle.osc import client as rest
from nova_lifecycle.policies import servers as rules
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import errors
from nova_lifecycle_dashboard.instances import delete
from nova_lifecycle_dashboard.instances import protection
from nova_lifecycle_dashboard.instances import servers
from nova_lifecycle_dashboard.instances import stop
from nova_lifecycle_dashboard import policy
from nova_lifecycle_dashboard import tables


def _act_on(
    request: http.HttpRequest, ids: list[str],
    act: abc.Callable[[list[api.Item]], None],
) -> http.HttpResponse:
    try:
        found = servers.selected(request, ids)
    except api.FAILURES as error:
        errors.show(request, _('Nothing was done.'), error)
    else:
        if not found:
            errors.show_text(
                request, _('The selected instances no longer exist.'))
        act(found)
    return shortcuts.redirect(request.get_full_path())


def _is_protected(request: http.HttpRequest, server: ty.Any) -> bool | None:
    if hasattr(server, 'lifecycle_protected'):  # Its row has asked.
        return server.lifecycle_protected
    return servers.is_protected(request, server, alone=True)


class Delete(tables.OpensDialog, stock.DeleteInstance):
    url = servers.url_name('delete')

    def allowed(
        self, request: http.HttpRequest, server: ty.Any = None,
    ) -> bool:
        self.has_dialog = api.has(request, 'trash', rest.V1_3)
        return super().allowed(request, server)

    def handle(
        self, table: ty.Any, request: http.HttpRequest, obj_ids: list[str],
    ) -> http.HttpResponse:
        """Follows Horizon's own dialog, whose handler would hide a reason."""
        if not api.has(request):
            return super().handle(table, request, obj_ids)
        return _act_on(request, obj_ids, lambda found: delete.delete(
            request, found, dialogs.for_each))


class Stop(tables.OpensDialog, stock.StopInstance):
    url = servers.url_name('stop')

    def allowed(self, request: http.HttpRequest, server: ty.Any) -> bool:
        self.has_dialog = api.has(request, 'stop_mode')
        return super().allowed(request, server)


def _can_start_offloaded(request: http.HttpRequest, server: ty.Any) -> bool:
    return bool(
        server and server.status == stop.OFFLOADED and _is_idle(server) and
        api.has(request, 'stop_mode') and
        policy.allows(request, policy.UNSHELVE, server.tenant_id))


def _is_idle(server: ty.Any) -> bool:
    return not getattr(server, 'OS-EXT-STS:task_state', None)


class Start(stock.StartInstance):

    def allowed(self, request: http.HttpRequest, server: ty.Any) -> bool:
        return super().allowed(request, server) or (
            _can_start_offloaded(request, server))

    def handle(
        self, table: ty.Any, request: http.HttpRequest, obj_ids: list[str],
    ) -> http.HttpResponse:
        if not api.has(request, 'stop_mode'):
            return super().handle(table, request, obj_ids)
        return _act_on(
            request, obj_ids, lambda found: stop.start(request, found))


class StartOffloaded(Start):
    """For the administrators' table, which has no Start of its own."""

    def allowed(self, request: http.HttpRequest, server: ty.Any) -> bool:
        return _can_start_offloaded(request, server)


class _Offered:
    feature = ''
    version = rest.V1_4

    def applies(self, request: http.HttpRequest, server: ty.Any) -> bool:
        return api.has(request, self.feature, self.version) and (
            not server or
            (server.status != 'SOFT_DELETED' and
             not stock.is_deleting(server) and self.suits(request, server)))

    def suits(self, request: http.HttpRequest, server: ty.Any) -> bool:
        return True


class Offload(_Offered, tables.DialogAction):
    name = 'lifecycle_offload'
    url = servers.url_name('offload')
    feature, version = 'stop_mode', rest.FIRST
    rules = (policy.STOP, policy.SHELVE, policy.UNSHELVE)

    @staticmethod
    def action_present(count: int) -> str:
        return ngettext_lazy('Offload Instance', 'Offload Instances', count)

    def suits(self, request: http.HttpRequest, server: ty.Any) -> bool:
        return server.status == 'SHUTOFF' and _is_idle(server)


class Protect(_Offered, tables.DialogAction):
    name = 'lifecycle_protect'
    url = servers.url_name('protect')
    feature = 'protection'
    rules = (rules.PROTECT,)
    action_present = staticmethod(protection.Protect.title)

    def suits(self, request: http.HttpRequest, server: ty.Any) -> bool:
        return _is_protected(request, server) is not True


class Unprotect(_Offered, tables.DialogAction):
    name = 'lifecycle_unprotect'
    url = servers.url_name('unprotect')
    feature = 'protection'
    rules = (rules.UNPROTECT,)
    action_present = staticmethod(protection.Unprotect.title)

    def suits(self, request: http.HttpRequest, server: ty.Any) -> bool:
        return _is_protected(request, server) is not False


class UndoRebuild(_Offered, tables.DialogLink):
    name = 'lifecycle_undo_rebuild'
    verbose_name = _('Undo Rebuild')
    url = servers.url_name('undo_rebuild')
    feature = 'undo_rebuild'
    rules = (rules.UNDO_REBUILD, policy.REBUILD)

    def suits(self, request: http.HttpRequest, server: ty.Any) -> bool:
        return _is_idle(server) and server.status in (
            'ACTIVE', 'SHUTOFF', 'ERROR', stop.OFFLOADED)


class EditSchedule(_Offered, tables.DialogLink):
    name = 'lifecycle_schedule'
    verbose_name = _('Edit Schedule')
    url = servers.url_name('schedule')
    feature = 'schedules'
    rules = (rules.SCHEDULE,)


class EditRecovery(_Offered, tables.DialogLink):
    name = 'lifecycle_recovery'
    verbose_name = _('Edit Recovery')
    url = servers.url_name('recovery')
    feature, version = 'evacuation', rest.V1_5
    rules = (rules.RECOVERY,)

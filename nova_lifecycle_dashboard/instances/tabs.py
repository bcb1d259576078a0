# SPDX-License-Identifier: Apache-2.0
"""Two tabs of a server's page: its settings, and its audit trail."""

import dataclasses
import typing as ty

from django import http
from django.utils.translation import gettext_lazy as _
from horizon import tabs

from nova_lifecycle.osc import client as rest
from nova_lifecycle.policies import events as event_rules
from nova_lifecycle.policies import servers as rules
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import errors
from nova_lifecycle_dashboard import events
from nova_lifecycle_dashboard.instances import recovery
from nova_lifecycle_dashboard.instances import schedule
from nova_lifecycle_dashboard.instances import servers
from nova_lifecycle_dashboard import outcomes
from nova_lifecycle_dashboard import policy
from nova_lifecycle_dashboard import tables
from nova_lifecycle_dashboard import times


@dataclasses.dataclass
class _Section:
    title: str
    lines: list[str]
    #: Each is a label, a dialog, and the rules that it needs.
    buttons: list[tuple[str, ...]]
    warning: str | None = None


def _protection(settings: api.Item) -> _Section:
    if settings.protected:
        return _Section(
            _('Protection'),
            [_('Protected. Nobody can delete or rebuild it until that is '
               'lifted.')],
            [(_('Unprotect'), 'unprotect', rules.UNPROTECT)])
    return _Section(_('Protection'), [_('Not protected.')],
                    [(_('Protect'), 'protect', rules.PROTECT)])


def _rebuild(request: http.HttpRequest, settings: api.Item) -> _Section:
    if not settings.undo_rebuild_until:
        return _Section(_('Rebuild'), [_('There is no rebuild to undo.')], [])
    return _Section(
        _('Rebuild'),
        [_('The last rebuild can be undone until %s.') % times.text(
            request, settings.undo_rebuild_until)],
        [(_('Undo Rebuild'), 'undo_rebuild', rules.UNDO_REBUILD,
          policy.REBUILD),
         (_('Delete Disk Copy'), 'delete_copy', rules.DELETE_COPY)])


def _schedule(request: http.HttpRequest, settings: api.Item) -> _Section:
    edit = (_('Edit Schedule'), 'schedule', rules.SCHEDULE)
    if not (rule := settings.schedule):
        return _Section(_('Schedule'), [_('No schedule.')], [edit])
    lines = [f'{word}: {schedule.in_words(rule[verb])} ({rule["timezone"]})'
             for verb, word in schedule.VERBS.items() if rule[verb]]
    lines += [_('Next: %s') % each for each in schedule.coming(
        request, settings.schedule_status)[:1]]
    return _Section(
        _('Schedule'), lines,
        [edit, (_('Skip Next Time'), 'skip', rules.SCHEDULE)],
        settings.schedule_status['message'])


def _recovery(settings: api.Item) -> _Section:
    return _Section(
        _('If Its Host Dies'),
        ['{}. {}'.format(*recovery.CHOICES[settings.recovery])],
        [(_('Edit Recovery'), 'recovery', rules.RECOVERY)])


class Lifecycle(tabs.Tab):
    name = _('Lifecycle')
    slug = 'lifecycle'
    template_name = 'lifecycle/instances/_tab.html'
    preload = False

    @property
    def _server(self) -> ty.Any:
        return self.tab_group.kwargs['instance']

    def allowed(self, request: http.HttpRequest) -> bool:
        return api.has(request, version=rest.V1_4) and policy.allows(
            request, rules.SHOW, self._server.tenant_id)

    def _sections(self, settings: api.Item) -> list[_Section]:
        request = self.request
        sections = [_protection(settings)]
        # Copies outlast the option that makes them.
        if api.has(request, 'undo_rebuild') or settings.undo_rebuild_until:
            sections.append(_rebuild(request, settings))
        if api.has(request, 'schedules'):
            sections.append(_schedule(request, settings))
        if api.has(request, 'evacuation', rest.V1_5):
            sections.append(_recovery(settings))
        return sections

    def _links(self, section: _Section) -> list[tuple[str, str]]:
        request, server = self.request, self._server
        back = f'{request.path}?{self.get_query_string()}'
        return [
            (label, tables.dialog_url(
                request, servers.url_name(dialog), [server.id], back))
            for label, dialog, *needed in section.buttons
            if server.status != 'SOFT_DELETED' and
            policy.allows(request, needed, server.tenant_id)]

    def get_context_data(self, request: http.HttpRequest) -> dict[str, ty.Any]:
        try:
            settings = servers.settings(request, self._server.id)
        except api.FAILURES as error:
            return {'error': errors.sentence(
                _("Unable to read the instance's settings."), error)}
        failure = outcomes.last_failure(request, self._server.id)
        return {
            'offloaded': settings.offloaded,
            'error': failure and failure.message,
            'sections': [(section, self._links(section))
                         for section in self._sections(settings)]}


class AuditTrail(tabs.TableTab):
    name = _('Audit Trail')
    slug = 'lifecycle_events'
    table_classes = (events.EventsTable,)
    template_name = 'horizon/common/_detail_table.html'
    preload = False

    def allowed(self, request: http.HttpRequest) -> bool:
        return api.has(request, version=rest.V1_3) and policy.allows(
            request, event_rules.INDEX)

    def get_lifecycle_events_data(self) -> list[api.Item]:
        return list(self._tables['lifecycle_events'].load_for(
            self.tab_group.kwargs['instance'].id))

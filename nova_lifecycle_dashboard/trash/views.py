# SPDX-License-Identifier: Apache-2.0
"""The list of the trash, and the page of one entry."""

import typing as ty

from django import http
from django import shortcuts
from django import urls
from django.utils.translation import gettext_lazy as _
from horizon import tables as horizon_tables
from horizon import views
from openstack_dashboard.dashboards.project.instances import (
    tables as instance_tables)

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import errors
from nova_lifecycle_dashboard import events
from nova_lifecycle_dashboard import names
from nova_lifecycle_dashboard import times
from nova_lifecycle_dashboard.trash import entries
from nova_lifecycle_dashboard.trash import filters
from nova_lifecycle_dashboard.trash import tables


class Index(horizon_tables.DataTableView):
    table_class = tables.TrashTable
    page_title = _('Trash')

    def get_data(self) -> list[api.Item]:
        request, chosen = self.request, self.get_filters()
        if api.lacks(request, version=rest.V1_3):
            self.table.explanation = _('This cloud has no trash.')
            return []
        rows = self.table.load(
            _('Unable to list the trash.'),
            lambda: filters.read(request, chosen))
        if not rows and not self.table.failure:
            self.table.explanation = (
                _('Nothing in the trash matches the filter.') if chosen
                else self._why_empty())
        return rows

    def _why_empty(self) -> str:
        rule = entries.retention(self.request, self.request.user.project_id)
        if rule is None:
            return _('The trash is empty.')
        if not rule.seconds:
            return _('The trash is empty. In this project, deleted instances '
                     'are not kept.')
        return _('The trash is empty. Deleted instances are kept here for '
                 '%s.') % times.length(rule.seconds)


class Detail(views.HorizonTemplateView):
    template_name = 'lifecycle/trash/detail.html'
    page_title = '{{ entry.name|default:entry.id }}'

    def get(
        self, request: http.HttpRequest, server_id: str,
    ) -> http.HttpResponse:
        try:
            entry = entries.one(request, server_id)
        except api.FAILURES as error:
            errors.show(request, _('Unable to show the instance.'), error)
            return shortcuts.redirect(entries.INDEX)
        trail = events.EventsTable(request)
        trail.data = trail.load_for(server_id)
        return self.render_to_response(self.get_context_data(
            entry=entry, facts=self._facts(entry), events=trail,
            outlook=entries.outlook(entry), url=urls.reverse(entries.INDEX),
            actions=tables.TrashTable(request).render_row_actions(entry)))

    def _facts(self, entry: api.Item) -> list[tuple[str, ty.Any]]:
        request = self.request

        def status(name: str) -> str:
            return str(dict(instance_tables.STATUS_DISPLAY_CHOICES).get(
                name.lower(), name))

        facts = [
            (_('ID'), entry.id),
            (_('Status'), dict(entries.STATUSES).get(entry.status)),
            (_('Purge Waits For'), entry.purge_error),
            (_('Deleted By'), names.user(request, entry.deleted_by)),
            (_('Deleted At'),
             entry.deleted_at and times.text(request, entry.deleted_at)),
            (_('Time Left'), entries.time_left(request, entry)),
            (_('Deadline'), entry.purge_at and not entry.held and
             times.text(request, entry.purge_at)),
            (_('Locked'), entry.locked and _('Yes')),
            (_('Deleted While'), status(entry.previous_status)),
            (_('Restored As'), entry.restorable and status(entry.restores_to)),
            (_('Flavor'), f'{entry.flavor} ({entries.size(entry)})'),
            (_('Image ID'), entry.image_id),
            (_('Tags'), ', '.join(entry.tags)),
            (_('Host'), getattr(entry, 'host', None)),
        ]
        return [(name, value) for name, value in facts if value]

# SPDX-License-Identifier: Apache-2.0
"""A server's audit trail, as a table."""

import typing as ty

from django import http
from django.utils import html
from django.utils.translation import gettext_lazy as _
from horizon import tables as horizon_tables

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import names
from nova_lifecycle_dashboard import tables
from nova_lifecycle_dashboard import times

#: The newest this many are shown.
MAX_EVENTS = 1000

#: Any other is shown by its name in the API.
_ACTIONS = {
    'server.deleted': _('Deleted for good'),
    'server.protected': _('Protected'),
    'server.unprotected': _('Protection lifted'),
    'server.recovery_set': _('Recovery chosen'),
    'server.resized': _('Resized while offloaded'),
    'server.transferred': _('Transferred'),
    'server.transferred_away': _('Transferred to another project'),
    'server.transfer_undone': _('Transfer undone'),
    'rebuild.disk_kept': _('Disk kept before a rebuild'),
    'rebuild.called_off': _('Rebuild called off'),
    'rebuild.undone': _('Rebuild undone'),
    'rebuild.copy_deleted': _('Disk copy deleted'),
    'schedule.set': _('Schedule set'),
    'schedule.unset': _('Schedule removed'),
    'schedule.skipped': _('Scheduled time skipped'),
    'schedule.fired': _('Scheduled time acted on'),
    'schedule.waiting': _('Scheduled time waits'),
    'schedule.held_off': _('Scheduled time dropped'),
    'trash.trashed': _('Moved to the trash'),
    'trash.restored': _('Restored'),
    'trash.incomplete': _('Restored in part'),
    'trash.updated': _('Hold or deadline changed'),
    'trash.port_detached': _('Port detached in the trash'),
    'trash.offloaded': _('Offloaded in the trash'),
    'trash.offload_failed': _('Offload in the trash failed'),
    'trash.purge_pending': _('Purge is near'),
    'trash.purged': _('Purged'),
    'trash.purge_failed': _('Purge waits'),
    'power.offloaded': _('Offloaded'),
    'power.started': _('Started after an offload'),
    'power.offload_failed': _('Offload failed'),
    'power.start_failed': _('Start failed'),
    'evacuation.server.waiting': _('Waits for evacuation'),
    'evacuation.server.moved': _('Evacuated'),
    'evacuation.server.skipped': _('Left out of an evacuation'),
    'evacuation.server.failed': _('Evacuation failed'),
}
#: Keys that repeat what the row or the page says.
_SAID_ELSEWHERE = ('name', 'deleted_at', 'deleted_by')


def _value(request: http.HttpRequest, key: str, value: ty.Any) -> str:
    if key.endswith('user_id') and isinstance(value, str):
        return str(names.user(request, value))
    if isinstance(value, list):
        return ', '.join(map(str, value))
    if key == 'until' or key.endswith(('_at', '_until')):
        try:
            return times.text(request, str(value))
        except ValueError:
            pass
    return str(value)


def _detail(request: http.HttpRequest, event: api.Item) -> str | None:
    return html.format_html_join(
        '', '<div>{}: {}</div>',
        ((key, _value(request, key, value))
         for key, value in event.detail.items()
         if key not in _SAID_ELSEWHERE)) or None


class EventsTable(tables.Table):
    at = tables.Column(
        lambda request, event: times.cell(request, event.at),
        verbose_name=_('Time'), attrs=tables.SORT_BY_TIME)
    action = horizon_tables.Column(
        lambda event: _ACTIONS.get(event.action, event.action),
        verbose_name=_('Event'))
    user = tables.Column(
        lambda request, event: names.user(request, event.user_id),
        verbose_name=_('By'), empty_value=_('The cloud'))
    detail = tables.Column(_detail, verbose_name=_('Details'), sortable=False)

    def load_for(self, server_id: str) -> list[api.Item]:
        return self.load(
            _('Unable to read the audit trail.'),
            lambda: api.client(self.request).list_all(
                rest.path('events'), 'events', limit=MAX_EVENTS,
                server_id=server_id).items)

    class Meta:
        name = 'lifecycle_events'
        verbose_name = _('Audit Trail')
        pagination_param = 'events_page'
        no_data_message = _('Nothing has been recorded for this instance.')

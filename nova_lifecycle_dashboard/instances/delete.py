# SPDX-License-Identifier: Apache-2.0
"""Delete, with the truth about whether it can be undone."""

import collections
from collections import abc
import datetime
import typing as ty

from django import http
from django import urls
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from horizon import messages

from nova_lifecycle.osc import client as rest
from nova_lifecycle.osc import values
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import errors
from nova_lifecycle_dashboard.instances import servers
from nova_lifecycle_dashboard import times
from nova_lifecycle_dashboard.trash import entries

#: Times are cut to whole seconds, and API nodes' clocks differ a little.
_SLACK = datetime.timedelta(seconds=5)


class Delete(servers.Dialog):
    body_template = 'lifecycle/instances/_delete.html'
    version = rest.V1_3
    dangerous = ends_on_list = True

    def load(self) -> None:
        super().load()
        self.page_title = self.submit_label = ngettext(
            'Delete Instance', 'Delete Instances', len(self.servers))
        self.protected: list[api.Item] = []
        self.never_ran: list[api.Item] = []
        self.not_kept: list[api.Item] = []
        self.unknown: list[api.Item] = []
        kept = collections.defaultdict(list)
        for server in self.servers:
            rule = entries.retention(self.request, server.tenant_id)
            if servers.is_protected(self.request, server, len(self.ids) == 1):
                self.protected.append(server)
            elif not getattr(server, 'OS-SRV-USG:launched_at'):
                self.never_ran.append(server)
            elif rule is None:
                self.unknown.append(server)
            elif not rule.seconds:
                self.not_kept.append(server)
            else:
                kept[rule.seconds, rule.attachments].append(server)
        now = api.client(self.request).cloud_time()
        self.kept = [
            {'servers': group, 'releases': attachments == 'release',
             'length': times.length(seconds), 'until': times.text(
                 self.request, now + datetime.timedelta(seconds=seconds))}
            for (seconds, attachments), group in kept.items()]
        self.final = len(self.never_ran + self.not_kept + self.unknown)
        self.can_submit = len(self.protected) < len(self.servers)

    def submit(self, data: dict[str, ty.Any]) -> None:
        # What the dialog promised may have ceased to be true while it was up.
        if self.final and self.request.POST.get('final') != str(self.final):
            raise dialogs.Refused(_(
                'Nothing was deleted, because what can be undone has changed. '
                'Read this again.'))
        delete(self.request,
               [each for each in self.servers if each not in self.protected],
               dialogs.for_selection)


def delete(
    request: http.HttpRequest, doomed: abc.Sequence[api.Item],
    each: abc.Callable[..., list[api.Item]],
) -> None:
    """:param each: ``dialogs.for_each`` or ``for_selection``."""
    client = api.client(request)
    since = client.cloud_time() - _SLACK
    done = each(
        request, doomed,
        lambda server: client.delete(api.server_path(server.id)),
        _('Unable to delete %(name)s.'))
    if not done:
        return
    # Horizon's list then knows that its marker may be gone.
    request.session['server_deleted'] = done[-1].id
    deadlines = _deadlines(request, since)
    if kept := [server for server in done if server.id in deadlines]:
        # A warning, as any other message would fade with its link.
        messages.warning(request, errors.as_message(
            _('In the trash until %(time)s: %(names)s.') % {
                'names': dialogs.some_names(kept),
                'time': times.text(
                    request, min(deadlines[server.id] for server in kept))},
            _trash_url(request, kept), _('Undo this in the Trash')))
    if others := [server for server in done if server.id not in deadlines]:
        messages.info(request, errors.as_message(
            _('Scheduled deletion of: %s.') % dialogs.some_names(others)))


def _deadlines(
    request: http.HttpRequest, since: datetime.datetime,
) -> dict[str, str]:
    """The event comes before the reply to a DELETE; the entry may not."""
    if not api.has(request, 'trash', rest.V1_3):
        return {}
    try:
        events = api.client(request).list_all(
            rest.path('events'), 'events', action='trash.trashed',
            user_id=request.user.id, since=values.format_moment(since)).items
    except api.FAILURES:
        return {}
    return {event['server_id']: event['detail']['purge_at']
            for event in reversed(events)}


def _trash_url(request: http.HttpRequest, kept: abc.Iterable[api.Item]) -> str:
    if any(server.tenant_id != request.user.project_id for server in kept):
        try:
            return str(urls.reverse('horizon:admin:lifecycle:trash'))
        except urls.NoReverseMatch:
            pass
    return str(urls.reverse(entries.INDEX))

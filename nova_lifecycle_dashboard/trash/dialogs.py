# SPDX-License-Identifier: Apache-2.0
"""Restore and purge."""

import typing as ty

from django import forms
from django import urls
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from horizon import messages

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import errors
from nova_lifecycle_dashboard import outcomes
from nova_lifecycle_dashboard import policy
from nova_lifecycle_dashboard.trash import entries


class _Dialog(dialogs.Dialog):
    home = entries.INDEX
    ends_on_list = True

    def load(self) -> None:
        self.entries = entries.selected(self.request, self.ids)
        if not self.entries:
            raise dialogs.Refused(_('None of these is in the trash any more.'))
        self.gone = len(self.ids) - len(self.entries)


class Restore(_Dialog):
    body_template = 'lifecycle/trash/_restore.html'

    def load(self) -> None:
        super().load()
        self.page_title = self.submit_label = ngettext(
            'Restore Instance', 'Restore Instances', len(self.entries))
        self.outlooks = [
            (entry, entries.outlook(entry)) for entry in self.entries
            if hasattr(entry, 'comes_back')]

    def get_fields(self) -> dict[str, forms.Field]:
        fields: dict[str, forms.Field] = {}
        first = self.entries[0]
        if len(self.ids) == 1 and policy.allows(
                self.request, policy.RENAME, first.project_id):
            fields['name'] = forms.CharField(
                label=_('Instance Name'), initial=first.name, max_length=255,
                required=False)
        if any(entry.restores_to == 'ACTIVE' for entry in self.entries):
            fields['stopped'] = forms.BooleanField(
                label=_('Leave shut off'), required=False)
        return fields

    def submit(self, data: dict[str, ty.Any]) -> None:
        def restore(entry: api.Item) -> None:
            options: rest.Json = {}
            if data.get('stopped'):
                options['lifecycle:stopped'] = True
            if data.get('name') and data['name'] != entry.name:
                options['lifecycle:name'] = data['name']
            api.client(self.request).server_action(
                entry.id, 'restore', options or None)
            entry.name = data.get('name') or entry.name

        if done := dialogs.for_selection(
            self.request, self.entries, restore,
            _('Unable to restore %(name)s.'),
        ):
            outcomes.follow(self.request, done, 'trash', 'instances')
            messages.success(self.request, errors.as_message(
                _('Restoring: %s.') % dialogs.some_names(done),
                urls.reverse('horizon:project:instances:index'),
                _('Go to Instances')))


class Purge(_Dialog):
    body_template = 'lifecycle/trash/_purge.html'
    dangerous = True

    def load(self) -> None:
        super().load()
        self.page_title = self.submit_label = ngettext(
            'Purge Instance', 'Purge Instances', len(self.entries))

    def submit(self, data: dict[str, ty.Any]) -> None:
        def purge(entry: api.Item) -> None:
            # Someone may have restored it since it was read.
            api.client(self.request).server_action(
                entry.id, 'forceDelete', {'lifecycle:only_trashed': True})

        dialogs.report(self.request, _('Purging: %s.'), dialogs.for_selection(
            self.request, self.entries, purge, _('Unable to purge %(name)s.')))

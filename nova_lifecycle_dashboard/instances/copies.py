# SPDX-License-Identifier: Apache-2.0
"""Undo a rebuild, or delete the copy of a disk that one kept."""

import typing as ty

from django import forms
from django.utils.translation import gettext_lazy as _

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard.instances import servers
from nova_lifecycle_dashboard import names
from nova_lifecycle_dashboard import outcomes
from nova_lifecycle_dashboard import times


class _ChooseCopy(servers.DialogForOne):
    dangerous = True

    def load(self) -> None:
        super().load()
        self.copies = api.client(self.request).get(rest.path(
            'servers', self.server.id, 'disk-copies'))['disk_copies']
        self.can_submit = bool(self.copies)

    def _describe(self, copy: rest.Json) -> str:
        return dialogs.choice(
            _('As it was on %s') % times.text(
                self.request, copy['created_at']),
            _('Replaced by %(user)s. Kept until %(time)s.') % {
                'user': names.user(self.request, copy['user_id']),
                'time': times.text(self.request, copy['expires_at'])})

    def get_fields(self) -> dict[str, forms.Field]:
        if not self.copies and self.request.method == 'GET':
            return {}
        return {'copy': forms.ChoiceField(
            label=_('Root disk'), widget=forms.RadioSelect,
            choices=[(copy['id'], self._describe(copy))
                     for copy in self.copies],
            initial=self.copies and self.copies[0]['id'],
            error_messages={
                'invalid_choice': _('That copy is no longer kept.')})}


class UndoRebuild(_ChooseCopy):
    body_template = 'lifecycle/instances/_undo_rebuild.html'
    page_title = submit_label = _('Undo Rebuild')
    ends_on_list = True

    def submit(self, data: dict[str, ty.Any]) -> None:
        servers.act(self.request, self.server.id, 'undo_rebuild',
                    {'copy_id': data['copy']})
        outcomes.follow(self.request, self.servers, 'instances')
        dialogs.report(
            self.request, _('Undoing the rebuild of %s.'), self.servers)


class DeleteCopy(_ChooseCopy):
    body_template = 'lifecycle/instances/_delete_copy.html'
    page_title = submit_label = _('Delete Disk Copy')

    def submit(self, data: dict[str, ty.Any]) -> None:
        api.client(self.request).delete(rest.path(
            'servers', self.server.id, 'disk-copies', data['copy']))
        dialogs.report(
            self.request, _('Deleted a disk copy of %s.'), self.servers)

# SPDX-License-Identifier: Apache-2.0
"""Projects' retention rules."""

import typing as ty

from django import forms
from django import http
from django.utils.translation import gettext_lazy as _
from horizon import messages
from horizon import tables as horizon_tables

from nova_lifecycle.osc import client as rest
from nova_lifecycle.policies import trash as rules
from nova_lifecycle_dashboard.admin import fields
from nova_lifecycle_dashboard.admin import pages
from nova_lifecycle_dashboard.admin import tables
from nova_lifecycle_dashboard.admin import tabs
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import errors
from nova_lifecycle_dashboard import names
from nova_lifecycle_dashboard import policy
from nova_lifecycle_dashboard import times

#: The API answers for an ID that no project has with the cloud's default.
_NO_PROJECT = '-'
_FIELDS = ('seconds', 'max_servers', 'attachments')
_ATTACHMENTS = {
    'keep': _('Kept in the trash'), 'release': _('Released at the delete')}


def _kept_for(rule: api.Item) -> str:
    return times.length(rule.seconds) if rule.seconds else _('Not kept')


def _cap(rule: api.Item) -> str:
    return str(_('No limit') if rule.max_servers is None else rule.max_servers)


def _attachments(rule: api.Item) -> str:
    return tables.words(_ATTACHMENTS, rule.attachments)


def _facts(reply: rest.Json) -> pages.Facts:
    rule = api.Item(**reply['retention'])
    return [(_('Kept For'), _kept_for(rule)),
            (_('Most Instances'), _cap(rule)),
            (_('Ports and Volumes'), _attachments(rule))]


class CreateLink(tables.Link):
    name = 'create'
    verbose_name = _('Create Rule')
    icon = 'plus'
    url = tabs.url_name('create_rule')
    rules = (rules.RETENTION_UPDATE,)
    tab = tabs.RETENTION


class EditLink(CreateLink):
    name = 'edit'
    verbose_name = _('Edit Rule')
    icon = 'pencil'
    url = tabs.url_name('edit_rule')


class DeleteLink(tables.Link):
    name = 'delete'
    verbose_name = _('Delete Rule')
    action_type = 'danger'
    url = tabs.url_name('delete_rule')
    rules = (rules.RETENTION_DELETE,)
    tab = tabs.RETENTION


class RulesTable(tables.Table):
    project_id = tables.project_column()
    seconds = horizon_tables.Column(
        _kept_for, verbose_name=_('Kept For'), sortable=False)
    max_servers = horizon_tables.Column(_cap, verbose_name=_('Most Instances'))
    attachments = horizon_tables.Column(
        _attachments, verbose_name=_('Ports and Volumes'))

    def get_object_id(self, rule: api.Item) -> str:
        return str(rule.project_id)

    class Meta:
        name = 'lifecycle_rules'
        verbose_name = _('Retention Rules')
        pagination_param = 'page'
        no_data_message = _('No project has a rule of its own.')
        table_actions = (
            tables.filter_by(('project_id', _('Project'))), CreateLink)
        row_actions = (EditLink, DeleteLink)


class Rules(pages.Page):
    tab = tabs.RETENTION
    table_class = RulesTable
    summary_template = 'lifecycle/admin/_default_rule.html'
    failure = _('Unable to list the retention rules.')

    def read(self) -> list[rest.Json]:
        found = self.read_all('retentions', 'retentions')
        if policy.allows(self.request, rules.RETENTION_SHOW):
            reply = self.extra(_("Unable to show the cloud's default."),
                               ['retentions', _NO_PROJECT])
            self.default = reply and _facts(reply)
        return sorted(found, key=lambda rule: str(
            names.project(self.request, rule['project_id'])).casefold())


def _get(request: http.HttpRequest, project_id: str) -> rest.Json:
    return api.client(request).get(rest.path('retentions', project_id))


class _Dialog(dialogs.Dialog):
    home = tabs.url_name('retention')

    def load(self) -> None:
        self.default = _facts(_get(self.request, _NO_PROJECT))
        if self.needs_ids:
            self.project = names.project(self.request, self.ids[0])

    def report(self, text: str, project_id: str) -> None:
        messages.success(self.request, errors.as_message(
            text % names.project(self.request, project_id)))


class Edit(_Dialog):
    body_template = 'lifecycle/admin/_rule.html'
    page_title = _('Edit Rule')
    submit_label = _('Save')

    def load(self) -> None:
        super().load()
        self.rule = (_get(self.request, self.ids[0])['retention']
                     if self.needs_ids else dict.fromkeys(_FIELDS))

    def get_fields(self) -> dict[str, forms.Field]:
        return {
            'seconds': fields.Duration(
                label=_('Kept For'), initial=self.rule['seconds']),
            'max_servers': forms.IntegerField(
                label=_('Most Instances'), min_value=0, required=False,
                initial=self.rule['max_servers'], widget=forms.TextInput),
            'attachments': forms.TypedChoiceField(
                label=_('Ports and Volumes'), required=False, empty_value=None,
                initial=self.rule['attachments'], widget=forms.Select,
                choices=[('', _("The cloud's default")),
                         *_ATTACHMENTS.items()])}

    def submit(self, data: dict[str, ty.Any]) -> None:
        self.save(self.ids[0], data)

    def save(self, project_id: str, data: dict[str, ty.Any]) -> None:
        # The form shows values in force. One that was left alone may be the
        # cloud's default, and must go on following it.
        if changed := {key: data[key] for key in _FIELDS
                       if data[key] != self.rule[key]}:
            api.client(self.request).put(
                rest.path('retentions', project_id), {'retention': changed})
            self.report(_('Saved the rule of %s.'), project_id)


class Create(Edit):
    page_title = submit_label = _('Create Rule')
    needs_ids = False

    def get_fields(self) -> dict[str, forms.Field]:
        return {
            'project': fields.Owner(
                self.request, 'projects', label=_('Project')),
            **super().get_fields()}

    def submit(self, data: dict[str, ty.Any]) -> None:
        if all(data[key] is None for key in _FIELDS):
            raise dialogs.Refused(_('Give at least one of the three values.'))
        if not _get(self.request, data['project'])['retention']['default']:
            raise dialogs.Refused(
                _('This project has a rule already. Edit that one.'))
        self.save(data['project'], data)


class Delete(_Dialog):
    body_template = 'lifecycle/admin/_delete_rule.html'
    page_title = submit_label = _('Delete Rule')
    dangerous = True

    def submit(self, data: dict[str, ty.Any]) -> None:
        api.client(self.request).delete(rest.path('retentions', self.ids[0]))
        self.report(_('Deleted the rule of %s.'), self.ids[0])

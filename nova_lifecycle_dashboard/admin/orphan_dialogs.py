# SPDX-License-Identifier: Apache-2.0
"""Quarantine, approve, release and reassign orphaned servers."""

from django import forms
from django.utils.translation import gettext_lazy as _
from horizon import messages

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard.admin import fields
from nova_lifecycle_dashboard.admin import orphans
from nova_lifecycle_dashboard.admin import planned
from nova_lifecycle_dashboard.admin import tabs
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import errors
from nova_lifecycle_dashboard import tables
from nova_lifecycle_dashboard import times

#: Messages travel in a cookie.
_MAX_WARNINGS = 2


class _Step(planned.Dialog):
    body_template = 'lifecycle/admin/_orphan_step.html'
    home = tabs.url_name('orphans')
    #: Its name is the step's in the API.
    action: type[tables.DialogAction]
    #: Sentences: with ``%s`` for the names, and with ``%(name)s``.
    done: str
    failed: str

    def load(self) -> None:
        wanted = set(self.ids)
        self.findings = [
            api.Item(**orphans.with_id(each)) for each in self.client.list_all(
                rest.path('orphans'), 'orphans', limit=len(wanted),
                keep=lambda each: each['server_id'] in wanted).items]
        if not self.findings:
            raise dialogs.Refused(_('None of these is an orphan any more.'))
        self.gone = len(wanted) - len(self.findings)
        self.untried = self.findings[api.FEW:]
        self.page_title = self.submit_label = self.action.action_present(
            len(self.findings))

    def _call(self, finding: api.Item, options: rest.Json) -> rest.Json:
        return self.client.post(
            rest.path('orphans', finding.id, 'action'),
            {self.action.name: options})

    def dry_run(self, options: rest.Json) -> list[api.Item]:
        return [self._try(finding, {**options, 'dry_run': True})
                for finding in self.findings[:api.FEW]]

    def _try(self, finding: api.Item, options: rest.Json) -> api.Item:
        tried = api.Item(name=dialogs.label(finding), refusal=None, notes=[])
        try:
            reply = self._call(finding, options)
        except rest.ApiError as error:
            tried.refusal = errors.reason(error)
            return tried
        if trash_at := reply['orphan']['trash_at']:
            tried.notes.append(_('Goes to the trash: %s') % times.text(
                self.request, trash_at))
        tried.notes += reply['warnings']
        return tried

    def is_feasible(self) -> bool:
        return bool(self.untried) or not all(
            tried.refusal for tried in self.plan)

    def carry_out(self, options: rest.Json) -> None:
        self.warnings: list[str] = []
        dialogs.report(self.request, self.done, dialogs.for_selection(
            self.request, self.findings,
            lambda finding: self.warnings.extend(
                self._call(finding, options)['warnings']),
            self.failed))


class Quarantine(_Step):
    action = orphans.Quarantine
    explanation = _(
        'An instance in quarantine is stopped and locked. Nothing is deleted, '
        'and a release undoes it.')
    done = _('Quarantined: %s.')
    failed = _('Unable to quarantine %(name)s.')


class Approve(_Step):
    action = orphans.Approve
    explanation = _(
        'After the grace period an approved instance goes to the trash, and '
        "is purged when its project's retention ends. Until it is in the "
        'trash, a release undoes this.')
    dangerous = True
    done = _('Approved for the trash: %s.')
    failed = _('Unable to approve %(name)s.')


class Release(_Step):
    action = orphans.Release
    explanation = _(
        'This ends the quarantine and any approval. An instance that the '
        'quarantine stopped is started again.')
    done = _('Released: %s.')
    failed = _('Unable to release %(name)s.')


class Reassign(_Step):
    action = orphans.Reassign
    explanation = _(
        'This hands an instance to another user of its project, and ends any '
        'quarantine.')
    plans_at_once = False
    ends_on_list = True
    done = _('Reassigned: %s.')
    failed = _('Unable to reassign %(name)s.')

    def get_fields(self) -> dict[str, forms.Field]:
        return {'user_id': fields.Owner(
            self.request, 'users', label=_('New User'))}

    def carry_out(self, options: rest.Json) -> None:
        super().carry_out(options)
        # They say what is left for the administrator to do.
        for warning in list(dict.fromkeys(self.warnings))[:_MAX_WARNINGS]:
            messages.warning(self.request, errors.as_message(warning))

# SPDX-License-Identifier: Apache-2.0
"""Approve the purge of a deleted project, release it, or transfer it."""

from django import forms
from django.utils.translation import gettext_lazy as _
from horizon import messages

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard.admin import fields
from nova_lifecycle_dashboard.admin import kinds
from nova_lifecycle_dashboard.admin import planned
from nova_lifecycle_dashboard.admin import projects
from nova_lifecycle_dashboard.admin import tables
from nova_lifecycle_dashboard.admin import tabs
from nova_lifecycle_dashboard.admin import transfers
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import errors


def _by_fate(resources: list[rest.Json]) -> list[tuple[str, list[rest.Json]]]:
    groups: dict[str, list[rest.Json]] = {fate: [] for fate in projects.FATES}
    for each in resources:
        groups.setdefault(each['fate'], []).append(
            {**each, 'kind': kinds.name(each['kind'])})
    return [(tables.words(projects.FATES, fate), group)
            for fate, group in groups.items() if group]


class _Step(planned.Dialog):
    body_template = 'lifecycle/admin/_project_step.html'
    home = tabs.url_name('projects')
    action: str
    #: A sentence with ``%s``, for the project.
    done: str

    def call(self, options: rest.Json) -> rest.Json:
        return self.client.post(
            rest.path('orphan-projects', self.ids[0], 'action'),
            {self.action: options})

    def dry_run(self, options: rest.Json) -> api.Item:
        return api.Item(**self.call({**options, 'dry_run': True}))

    def carry_out(self, options: rest.Json) -> None:
        self.call(options)
        messages.success(
            self.request, errors.as_message(self.done % self.ids[0]))


class Approve(_Step):
    action = 'approve'
    page_title = submit_label = _('Approve Purge')
    explanation = _(
        'During the grace period nothing is deleted, and a release undoes '
        'this. Then the instances go to the trash. Once they have left it, '
        'all that is to be deleted is destroyed for good.')
    dangerous = True
    done = _('Approved the purge of %s.')

    def get_fields(self) -> dict[str, forms.Field]:
        hint = _('Leave it empty for the time that applies now.')
        return {
            'grace_period': fields.Duration(
                label=_('Grace Period'), help_text=hint),
            'trash_retention': fields.Duration(
                label=_('Time in the Trash'), help_text=hint)}

    def dry_run(self, options: rest.Json) -> api.Item:
        reply = super().dry_run(options)
        project = api.Item(**reply.orphan_project)
        reply.groups = _by_fate(project.resources)
        reply.warnings += projects.unread(project)
        reply.purge_at = tables.when(self.request, project.purge_at)
        reply.digest = project.plan
        return reply

    def carry_out(self, options: rest.Json) -> None:
        # The API refuses it if it would delete anything that was not shown.
        super().carry_out({**options, 'plan': self.request.POST.get('plan')})


class Shorten(Approve):
    page_title = submit_label = _('Shorten the Wait')
    plans_at_once = False
    done = _('Shortened the wait of %s.')


class Release(_Step):
    action = 'release'
    page_title = submit_label = _('Release Project')
    explanation = _(
        'This withdraws the approval, and stops a purge that has begun. What '
        'has been destroyed does not come back.')
    done = _('Released %s.')


class Transfer(_Step):
    action = 'transfer'
    page_title = submit_label = _('Transfer Project')
    explanation = _(
        'This hands what the project left to a living project. A running '
        'instance is stopped, moved and started again.')
    plans_at_once = False
    done = _('Transferring what %s left.')

    def get_fields(self) -> dict[str, forms.Field]:
        return transfers.recipient_fields(self.request, needs_project=True)

    def dry_run(self, options: rest.Json) -> api.Item:
        reply = super().dry_run(options)
        reply.groups = _by_fate(reply.transfer['resources'])
        return reply

    def is_feasible(self) -> bool:
        return bool(self.plan.transfer['possible'])

# SPDX-License-Identifier: Apache-2.0
"""Start, cancel and undo jobs."""

import collections
import typing as ty

from django import forms
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from horizon import messages

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard.admin import fields
from nova_lifecycle_dashboard.admin import jobs
from nova_lifecycle_dashboard.admin import planned
from nova_lifecycle_dashboard.admin import tabs
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import errors
from nova_lifecycle_dashboard import names

#: In the order in which a plan lists them.
_FATES = {
    'stays': _('Would stay'), 'waits': _('Would wait'),
    'moves': _('Would move')}


def _fate(server: api.Item) -> str:
    if server.status in ('skipped', 'failed'):
        return 'stays'
    return 'waits' if server.status == 'waiting' else 'moves'


class _Start(planned.Dialog):
    kind: jobs.Kind
    home = tabs.url_name('hosts')
    _job_id: str | None = None

    def call(self, options: rest.Json) -> rest.Json:
        return self.client.post(rest.path(self.kind.resource), {
            self.kind.key: {'host': self.ids[0], **options}})

    def dry_run(self, options: rest.Json) -> api.Item:
        job = api.Item(
            **self.call({**options, 'dry_run': True})[self.kind.key])
        by_fate = collections.defaultdict(list)
        for each in job.servers:
            server = api.Item(**each)
            server.project = names.project(self.request, server.project_id)
            server.how = jobs.how(server)
            server.lost_disks = jobs.lost_disks(server)
            by_fate[_fate(server)].append(server)
        job.groups = [(name, by_fate[fate])
                      for fate, name in _FATES.items() if by_fate[fate]]
        return job

    def carry_out(self, options: rest.Json) -> None:
        self._job_id = self.call(options)[self.kind.key]['id']

    def get_success_url(self) -> str:
        if self._job_id:
            return tabs.url(self.kind.key, self._job_id)
        return super().get_success_url()


class _ServerIds(forms.CharField):
    """Filled from the ticked boxes: Django takes only a thousand fields."""

    widget = forms.HiddenInput

    def clean(self, value: ty.Any) -> list[str] | None:
        return sorted(set(super().clean(value).split())) or None


class Evacuate(_Start):
    kind = jobs.EVACUATION
    body_template = 'lifecycle/admin/_evacuate.html'
    page_title = submit_label = _('Evacuate Host')

    def get_fields(self) -> dict[str, forms.Field]:
        return {
            'accept_disk_loss': _ServerIds(required=False),
            'arrive_stopped': forms.BooleanField(
                label=_('Leave every instance shut off'), required=False)}

    def dry_run(self, options: rest.Json) -> api.Item:
        job = super().dry_run(options)
        given_up = set(options.get('accept_disk_loss', ()))
        job.at_risk = [
            (server, server.id in given_up)
            for server in sorted(
                (server for _name, group in job.groups for server in group),
                key=lambda server: (dialogs.label(server), server.id))
            if server.loses or server.id in given_up]
        if given_up:
            self.dangerous = True
            self.submit_label = ngettext(
                'Evacuate, and Lose the Disks of %d Instance',
                'Evacuate, and Lose the Disks of %d Instances',
                len(given_up)) % len(given_up)
        return job


def _drain_fields() -> dict[str, forms.Field]:
    return {
        'allow_reboot': forms.BooleanField(required=False, label=_(
            'Reboot an instance that cannot be live-migrated')),
        'confirm_resizes': forms.BooleanField(required=False, label=_(
            'Confirm resizes, which their owners then cannot revert')),
        'live_timeout': fields.Duration(
            label=_('Time Limit of Each Live Migration'),
            help_text=_("Leave it empty for the cloud's default."))}


class Drain(_Start):
    kind = jobs.DRAIN
    body_template = 'lifecycle/admin/_drain.html'
    page_title = submit_label = _('Drain Host')

    def get_fields(self) -> dict[str, forms.Field]:
        return _drain_fields()


class UndoDrain(dialogs.Dialog):
    """It has no dry run: the scheduler would refuse the disabled host."""

    body_template = 'lifecycle/admin/_undo_drain.html'
    page_title = submit_label = _('Undo Drain')
    home = tabs.url_name('drains')
    _undo_id: str | None = None

    def load(self) -> None:
        self.job = api.client(self.request).get(
            rest.path('drains', self.ids[0]))['drain']

    def get_fields(self) -> dict[str, forms.Field]:
        return _drain_fields()

    def submit(self, data: dict[str, ty.Any]) -> None:
        self._undo_id = api.client(self.request).post(
            rest.path('drains', self.ids[0], 'action'),
            {'undo': planned.options_of(data)})['drain']['id']

    def get_success_url(self) -> str:
        if self._undo_id:
            return tabs.url('drain', self._undo_id)
        return super().get_success_url()


class CancelEvacuation(dialogs.Dialog):
    kind = jobs.EVACUATION
    body_template = 'lifecycle/admin/_cancel_job.html'
    page_title = submit_label = _('Cancel Job')
    cancel_label = _('Let It Go On')
    home = tabs.url_name('evacuations')

    def load(self) -> None:
        self._path = rest.path(self.kind.resource, self.ids[0])
        self.job = api.client(self.request).get(self._path)[self.kind.key]

    def submit(self, data: dict[str, ty.Any]) -> None:
        api.client(self.request).delete(self._path)
        messages.success(self.request, errors.as_message(
            _('Cancelled the job of %s.') % self.job['host']))


class CancelDrain(CancelEvacuation):
    kind = jobs.DRAIN
    home = tabs.url_name('drains')

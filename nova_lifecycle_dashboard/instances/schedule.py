# SPDX-License-Identifier: Apache-2.0
"""Set, remove and skip a schedule."""

import typing as ty
import zoneinfo

from django import forms
from django import http
from django.utils import dates
from django.utils.translation import gettext_lazy as _

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard.instances import servers
from nova_lifecycle_dashboard import times
from nova_lifecycle_dashboard import weekly

VERBS = {'stop': _('Shut off'), 'start': _('Start')}
_DAYS = {day: dates.WEEKDAYS_ABBR[number]
         for number, day in enumerate(weekly.DAYS)}


def in_words(expression: str) -> str:
    simple = weekly.from_cron(expression)
    if not simple:
        return expression
    time, days = simple
    if days == weekly.DAYS:
        return str(_('%s every day') % time)
    return str(_('%(time)s on %(days)s') % {
        'time': time, 'days': ', '.join(str(_DAYS[day]) for day in days)})


def coming(request: http.HttpRequest, status: rest.Json) -> list[str]:
    words = {'stop': _('Shut off on %s'), 'start': _('Start on %s')}
    return [words[each['action']] % times.text(request, each['at'])
            for each in status['next']]


class _When(forms.CharField):
    """A time of day, or else a cron expression, which the API checks."""

    def clean(self, value: str | None) -> str:
        typed = weekly.tidy(super().clean(value))
        if typed and not weekly.is_time(typed) and len(typed.split()) < 5:
            raise forms.ValidationError(_(
                'Give a time on the 24-hour clock, such as 19:00, or the five '
                'fields of a cron expression.'))
        return typed


class Edit(servers.DialogForOne):
    body_template = 'lifecycle/instances/_schedule.html'
    page_title = _('Edit Schedule')
    submit_label = _('Save')

    def _as_typed(self) -> dict[str, ty.Any]:
        schedule = self.settings.schedule or {
            'timezone': str(times.zone(self.request))}
        simple = {verb: found for verb in VERBS
                  if (found := weekly.from_cron(schedule.get(verb) or ''))}
        days = {found[1] for found in simple.values()}
        if len(days) != 1:  # One set of boxes can't show two sets of days.
            return {**schedule, 'days': weekly.DAYS[:5]}
        return {**schedule, 'days': days.pop(),
                **{verb: found[0] for verb, found in simple.items()}}

    def get_fields(self) -> dict[str, forms.Field]:
        now = self._as_typed()
        zones = sorted({*zoneinfo.available_timezones(), now['timezone']})
        fields = {
            'stop': _When(label=_('Shut off at'), required=False),
            'start': _When(label=_('Start at'), required=False),
            'days': forms.MultipleChoiceField(
                label=_('Days'), choices=_DAYS.items(), required=False,
                widget=forms.CheckboxSelectMultiple),
            'timezone': forms.ChoiceField(
                label=_('Time zone'), choices=zip(zones, zones, strict=True)),
        }
        for name, field in fields.items():
            field.initial = now.get(name)
        return fields

    def submit(self, data: dict[str, ty.Any]) -> None:
        schedule = {verb: data[verb] or None for verb in VERBS}
        for verb in VERBS:
            if weekly.is_time(data[verb]):
                if not data['days']:
                    raise dialogs.Refused(_('Choose at least one day.'))
                schedule[verb] = weekly.to_cron(data[verb], data['days'])
        if any(schedule.values()):
            servers.change(self.request, self.server.id, schedule={
                **schedule, 'timezone': data['timezone']})
            text = _('Saved the schedule of %s.')
        else:
            servers.change(self.request, self.server.id, schedule=None)
            text = _('%s has no schedule.')
        dialogs.report(self.request, text, self.servers)


class Skip(servers.DialogForOne):
    body_template = 'lifecycle/instances/_skip.html'
    page_title = submit_label = _('Skip Next Time')

    def load(self) -> None:
        super().load()
        status = self.settings.schedule_status
        if not status or not status['next']:
            raise dialogs.Refused(_('This instance has no schedule.'))
        self.skipped = coming(self.request, status)[0]
        self.until = status['next'][0]['at']

    def get_fields(self) -> dict[str, forms.Field]:
        # The time that was shown, should another be next by now.
        return {'until': forms.CharField(
            widget=forms.HiddenInput, initial=self.until)}

    def submit(self, data: dict[str, ty.Any]) -> None:
        servers.act(self.request, self.server.id, 'skip_schedule',
                    {'until': data['until']})
        dialogs.report(
            self.request, _('Skipped the next time of %s.'), self.servers)

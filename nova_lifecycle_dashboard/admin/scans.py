# SPDX-License-Identifier: Apache-2.0
"""The scan that finds orphaned servers and deleted projects."""

import typing as ty

from django import forms
from django.utils.translation import gettext_lazy as _

from nova_lifecycle.osc import client as rest
from nova_lifecycle.policies import orphans as rules
from nova_lifecycle_dashboard.admin import pages
from nova_lifecycle_dashboard.admin import tables
from nova_lifecycle_dashboard.admin import tabs
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import policy

#: How far back to look for a scan that was no dry run.
_LOOK_BACK = 20


def _latest(reply: rest.Json) -> rest.Json | None:
    return next(
        (scan for scan in reply['orphan_scans'] if not scan['dry_run']), None)


class ScanLink(tables.Link):
    name = 'scan'
    verbose_name = _('Scan Now')
    icon = 'search'
    url = tabs.url_name('scan')
    rules = (rules.SCAN,)
    tab = tabs.ORPHANS


class Page(pages.Page):
    """A list that is as old as the last scan, and says so."""

    summary_template = 'lifecycle/admin/_last_scan.html'

    def get_data(self) -> list[api.Item]:
        # First, so that no list is older than the scan that is named.
        if api.has(self.request, tabs.ORPHANS.feature) and policy.allows(
                self.request, rules.SCAN_SHOW):
            self._read_scan()
        return super().get_data()

    def _read_scan(self) -> None:
        reply = self.extra(
            _('Unable to show the last scan.'), ['orphan-scans'],
            limit=_LOOK_BACK)
        self.never_scanned = reply and not reply['orphan_scans']
        self.scan = reply and _latest(reply)
        if self.scan:
            self.scan_time = tables.when(
                self.request,
                self.scan['finished_at'] or self.scan['created_at'])
            self.is_changing |= self.scan['status'] == 'running'


class Scan(dialogs.Dialog):
    body_template = 'lifecycle/admin/_scan.html'
    page_title = _('Scan for Deleted Owners')
    submit_label = _('Scan')
    home = tabs.url_name('orphans')
    needs_ids = False
    #: The last scan, if it failed with owners newly missing.
    braked: rest.Json | None = None

    def load(self) -> None:
        if policy.allows(self.request, rules.SCAN_SHOW):
            last = _latest(api.client(self.request).get(
                rest.path('orphan-scans'), limit=_LOOK_BACK))
            if last and last['status'] == 'failed' and last['vanished']:
                self.braked = last

    def get_fields(self) -> dict[str, forms.Field]:
        if not self.braked:
            return {}
        return {'accept_vanished': forms.IntegerField(
            label=_('How many owners were really deleted'), min_value=0,
            required=False, widget=forms.TextInput)}

    def submit(self, data: dict[str, ty.Any]) -> None:
        api.client(self.request).post(rest.path('orphan-scans'), {
            'orphan_scan': {
                'accept_vanished': data.get('accept_vanished') or 0}})

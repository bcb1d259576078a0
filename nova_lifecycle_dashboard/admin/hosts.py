# SPDX-License-Identifier: Apache-2.0
"""Hosts: their health, whether each could be lost, and their capacity."""

import typing as ty

from django import forms
from django import http
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django.utils.translation import pgettext_lazy
from horizon import messages
from horizon import tables as horizon_tables

from nova_lifecycle.osc import client as rest
from nova_lifecycle.policies import fencing as fencing_rules
from nova_lifecycle.policies import survival as survival_rules
from nova_lifecycle_dashboard.admin import capacity
from nova_lifecycle_dashboard.admin import jobs
from nova_lifecycle_dashboard.admin import pages
from nova_lifecycle_dashboard.admin import tables
from nova_lifecycle_dashboard.admin import tabs
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import errors
from nova_lifecycle_dashboard import policy

_STATES = {
    'up': pgettext_lazy('State of a host', 'Up'),
    'suspect': pgettext_lazy('State of a host', 'Suspect'),
    'fencing': pgettext_lazy('State of a host', 'Fencing'),
    'down': pgettext_lazy('State of a host', 'Down'),
    'unknown': pgettext_lazy('State of a host', 'Unknown'),
}
_CAUSES = {
    'no_room': _('No room'),
    'rules': _('Placement rules'),
    'local_disk': _('Local disk'),
    'unmovable': _('Cannot be moved'),
    'unknown': _('Unknown'),
    'manual': _("Its owner's choice"),
    'trash': _('In the trash'),
}
#: What a row has if its cell, or the survival check, does not answer.
_UNKNOWN: rest.Json = {
    'state': 'unknown', 'reason': None, 'disabled': False, 'fence': None,
    'last_heartbeat': None, 'verdict': 'unknown', 'survival_reason': None,
    'cell': None, 'servers': None, 'at_risk': (), 'left': (), 'capacity': None}


def _state(host: api.Item) -> tables.Noted:
    fence = host.fence or {}
    failure = fence.get('status') == 'failed' and fence['reason']
    return tables.Noted(
        tables.words(_STATES, host.state), host.disabled and _('Disabled'),
        host.reason,
        failure and failure not in (host.reason or '') and
        _('The last fence failed: %s') % failure,
        *(tables.link(kind.key, job['id'], kind.under_way)
          for kind, job in host.jobs),
        style={'up': '', 'down': 'danger'}.get(host.state, 'warning'))


def _verdict(host: api.Item) -> tables.Noted:
    if host.verdict == 'survivable':
        return tables.Noted(_('Yes'), host.survival_reason)
    count = len(host.at_risk)
    is_known = host.verdict == 'at_risk'
    return tables.Noted(
        _('No') if is_known else _('Unknown'), host.survival_reason,
        count and tables.link('host', host.host, ngettext(
            '%d instance at risk', '%d instances at risk', count) % count),
        style='danger' if is_known else 'warning')


def _bar_column(resource: str) -> horizon_tables.Column:
    return horizon_tables.Column(
        lambda host: capacity.cell(resource, host.capacity), sortable=False,
        verbose_name=capacity.RESOURCES[resource], classes=['lifecycle-gauge'])


class Drain(jobs.DrainLink):
    def applies(self, request: http.HttpRequest, host: ty.Any) -> bool:
        return host.state == 'up' and not host.jobs


class Evacuate(jobs.EvacuateLink):
    def applies(self, request: http.HttpRequest, host: ty.Any) -> bool:
        # Of a suspect host, the API says what has to come first.
        return host.state in ('down', 'suspect') and not any(
            kind is jobs.EVACUATION for kind, _job in host.jobs)


class FenceLink(tables.Link):
    name = 'fence'
    verbose_name = _('Fence Host')
    action_type = 'danger'
    url = tabs.url_name('fence')
    rules = (fencing_rules.FENCE,)
    tab = tabs.HOSTS

    def applies(self, request: http.HttpRequest, host: ty.Any) -> bool:
        return host.state in ('up', 'suspect')


class ShowJob(horizon_tables.LinkAction):
    name = 'job'
    verbose_name = _('View Progress')

    def allowed(self, request: http.HttpRequest, host: ty.Any) -> bool:
        return bool(host.jobs)

    def get_link_url(self, host: ty.Any) -> str:
        kind, job = host.jobs[0]
        return tabs.url(kind.key, job['id'])


class HostsTable(tables.Table):
    host = horizon_tables.WrappingColumn(
        'host', verbose_name=_('Host'), link=tabs.url_name('host'))
    state = horizon_tables.WrappingColumn(_state, verbose_name=_('State'))
    verdict = horizon_tables.WrappingColumn(
        _verdict, verbose_name=_('Safe to Lose'), help_text=_(
            'Whether its instances could all be evacuated, with their disks, '
            'if it died now.'))
    servers = horizon_tables.Column('servers', verbose_name=_('Instances'))
    vcpus = _bar_column('vcpus')
    memory = _bar_column('memory_mb')
    disk = _bar_column('disk_gb')

    def get_object_id(self, host: api.Item) -> str:
        return str(host.host)

    class Meta:
        name = 'lifecycle_hosts'
        verbose_name = _('Hosts')
        pagination_param = 'page'
        no_data_message = _('This cloud has no compute hosts.')
        table_actions = (tables.filter_by(
            ('host', _('Host Contains')), ('state', _('State')),
            ('verdict', _('Safe to Lose'))),)
        row_actions = (ShowJob, Drain, Evacuate, FenceLink)


def _read(
    page: pages.Page, health: list[rest.Json], host: str | None = None,
) -> list[rest.Json]:
    """Add to hosts' health what the survival check and the jobs say."""
    found = {each['host']: {**_UNKNOWN, **each} for each in health}
    if policy.allows(page.request, survival_rules.SHOW):
        reply = page.extra(
            _('Unable to tell which hosts are safe to lose.'), ['survival'],
            host=host)
        for each in reply['hosts'] if reply else ():
            each['survival_reason'] = each.pop('reason')
            found.setdefault(each['host'], dict(_UNKNOWN)).update(each)
    open_jobs = jobs.open_by_host(page, host)
    for name, row in found.items():
        row['jobs'] = open_jobs.get(name, [])
        if row['state'] == 'fencing' or row['jobs']:
            page.is_changing = True
    return list(found.values())


class Hosts(pages.Page):
    tab = tabs.HOSTS
    table_class = HostsTable
    summary_template = 'lifecycle/admin/_hosts.html'
    failure = _('Unable to list the hosts.')

    def read(self) -> list[rest.Json]:
        hosts = _read(self, self.read_all('hosts', 'hosts'))
        usable = [host['capacity'] for host in hosts if host['capacity'] and
                  host['state'] == 'up' and not host['disabled']]
        self.chart, self.charted = capacity.chart(usable), len(usable)
        self.count = len(hosts)
        return sorted(hosts, key=lambda host: (
            host['state'] == 'up', host['verdict'] == 'survivable',
            host['host']))


class RiskTable(tables.Table):
    name = horizon_tables.WrappingColumn(
        dialogs.label, verbose_name=_('Instance Name'),
        link=lambda server: tabs.server_url(
            server.id, server.cause == 'trash'))
    project_id = tables.project_column()
    cause = horizon_tables.Column(
        lambda server: tables.Noted(
            tables.words(_CAUSES, server.cause),
            not server.counts and _('Does not count against the host'),
            style='danger' if server.counts else ''),
        verbose_name=_('Cause'))
    reason = horizon_tables.WrappingColumn('reason', verbose_name=_('Reason'))

    class Meta:
        name = 'lifecycle_risks'
        verbose_name = _('Instances That Would Not Be Recovered')
        hidden_title = False
        pagination_param = 'page'
        no_data_message = _('None.')
        table_actions = (tables.filter_by(
            ('name', _('Instance Name Contains')),
            ('project_id', _('Project')), ('cause', _('Cause'))),)


class Host(pages.DetailPage):
    tab = tabs.HOSTS
    table_class = RiskTable
    list_class = HostsTable
    summary_template = 'lifecycle/admin/_chart.html'
    failure = _('Unable to show the host.')

    def read_subject(self, subject_id: str) -> rest.Json:
        health = self.client.get(rest.path('hosts'), host=subject_id)['hosts']
        return _read(self, health or [{'host': subject_id}], subject_id)[0]

    def parts(self) -> list[rest.Json]:
        host = self.subject
        self.chart = capacity.chart([host.capacity] if host.capacity else [])
        if host.verdict == 'unknown':
            self.table.explanation = _('This is not known.')
        return [*({**each, 'counts': True} for each in host.at_risk),
                *({**each, 'counts': False} for each in host.left)]

    def title(self) -> str:
        return str(self.subject.host)

    def facts(self) -> pages.Facts:
        host, fence = self.subject, self.subject.fence or {}
        return [
            (_('State'), _state(host)),
            (_('Cell'), host.cell),
            (_('Last Heartbeat'),
             tables.when(self.request, host.last_heartbeat)),
            (_('Last Fence'), tables.when(
                self.request, fence.get('at'), fence.get('user_id'))),
            (_('Instances'), host.servers is not None and str(host.servers)),
            (_('Safe to Lose'), _verdict(host)),
        ]


class Fence(dialogs.Dialog):
    body_template = 'lifecycle/admin/_fence.html'
    page_title = submit_label = _('Fence Host')
    home = tabs.url_name('hosts')
    dangerous = True

    def load(self) -> None:
        self.host = self.ids[0]
        found = api.client(self.request).get(
            rest.path('hosts'), host=self.host)['hosts']
        self.health = {**_UNKNOWN, **(found[0] if found else {})}

    def get_fields(self) -> dict[str, forms.Field]:
        return {'confirm': forms.CharField(
            label=_("Type the host's name to confirm"), max_length=255)}

    def submit(self, data: dict[str, ty.Any]) -> None:
        if data['confirm'] != self.host:
            raise dialogs.Refused(_("That is not this host's name."))
        api.client(self.request).post(
            rest.path('hosts', self.host, 'action'), {'fence': None})
        messages.success(
            self.request, errors.as_message(_('Fencing: %s.') % self.host))

# SPDX-License-Identifier: Apache-2.0
"""Evacuations and drains: their lists, and the progress of each."""

import collections
import dataclasses
import types
import typing as ty

from django import http
from django.utils import html
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django.utils.translation import pgettext_lazy
from horizon import tables as horizon_tables

from nova_lifecycle.osc import client as rest
from nova_lifecycle.policies import drain as drain_rules
from nova_lifecycle.policies import evacuation as evacuation_rules
from nova_lifecycle_dashboard.admin import pages
from nova_lifecycle_dashboard.admin import tables
from nova_lifecycle_dashboard.admin import tabs
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import names
from nova_lifecycle_dashboard import tables as base_tables


@dataclasses.dataclass(frozen=True)
class Kind:
    #: The key of one job in a body, and the name of its page's URL.
    key: str
    tab: tabs.Tab
    rules: types.ModuleType
    under_way: str

    @property
    def resource(self) -> str:
        return self.tab.slug


EVACUATION = Kind(
    'evacuation', tabs.EVACUATIONS, evacuation_rules, _('Being evacuated'))
DRAIN = Kind('drain', tabs.DRAINS, drain_rules, _('A drain is under way'))

OPEN = ('running', 'waiting')
_JOB_STATUSES = {
    'running': pgettext_lazy('Status of a job', 'Running'),
    'waiting': pgettext_lazy('Status of a job', 'Waiting'),
    'done': pgettext_lazy('Status of a job', 'Done'),
    'incomplete': pgettext_lazy('Status of a job', 'Incomplete'),
    'cancelled': pgettext_lazy('Status of a job', 'Cancelled'),
}
#: In the order of the progress bar, with the style of each.
_SERVER_STATUSES = {
    'moved': (pgettext_lazy('An instance in a job', 'Moved'), 'success'),
    'moving': (pgettext_lazy('An instance in a job', 'Moving'), 'info'),
    'failed': (pgettext_lazy('An instance in a job', 'Failed'), 'danger'),
    'skipped': (pgettext_lazy('An instance in a job', 'Skipped'), 'danger'),
    'waiting': (pgettext_lazy('An instance in a job', 'Waiting'), 'warning'),
    'pending': (pgettext_lazy('An instance in a job', 'Pending'), ''),
}
_METHODS = {
    'live': _('Live migration'),
    'cold': _('Cold migration'),
    'reboot': _('Stopped, moved and started again'),
}
_DISKS = {'root': _('root disk'), 'ephemeral': _('ephemeral disks')}


def _warn_of_brake(page: pages.Page, reply: rest.Json) -> None:
    by_reason = collections.defaultdict(list)
    for each in reply.get('held_hosts', ()):
        by_reason[each['reason']].append(api.Item(id=each['host']))
    for reason, hosts in by_reason.items():
        page.warnings.append(
            _('Automatic recovery is held back for %(hosts)s. %(reason)s') %
            {'hosts': dialogs.some_names(hosts), 'reason': reason})


def open_by_host(
    page: pages.Page, host: str | None,
) -> dict[str, list[tuple[Kind, rest.Json]]]:
    """The jobs that have not ended. It also warns if the brake is on."""
    found: dict[str, list[tuple[Kind, rest.Json]]] = {}
    for kind in (EVACUATION, DRAIN):
        for status in OPEN if kind.tab.is_offered(page.request) else ():
            reply = page.extra(
                _('Unable to tell which hosts have a job.'), [kind.resource],
                status=status, host=host)
            if reply is None:
                return found
            if status == OPEN[0]:
                _warn_of_brake(page, reply)
            for job in reply[kind.resource]:
                found.setdefault(job['host'], []).append((kind, job))
    return found


def _is_moving(job: api.Item) -> bool:
    """Moves that have begun go on after a job was cancelled."""
    return job.status in OPEN or any(
        server['status'] == 'moving' for server in job.servers)


def _status(job: api.Item) -> tables.Noted:
    return tables.Noted(
        tables.words(_JOB_STATUSES, job.status), job.reason,
        style={'incomplete': 'danger', 'waiting': 'warning'}.get(
            job.status, ''))


def _progress(job: api.Item) -> str:
    counts = collections.Counter(server['status'] for server in job.servers)
    if not counts:
        return str(_('It has no instances to move.'))
    present = [(name, style, counts[status])
               for status, (name, style) in _SERVER_STATUSES.items()
               if counts[status]]
    return str(html.format_html(
        '<div class="progress lifecycle-bar" aria-hidden="true">{}</div>{}',
        html.format_html_join(
            '', '<div class="progress-bar progress-bar-{}" style="width: {}%">'
            '</div>', ((style, f'{100 * count / counts.total():.2f}')
                       for _name, style, count in present if style)),
        ', '.join(f'{name}: {count}' for name, _style, count in present)))


def _started_by(request: http.HttpRequest, job: api.Item) -> str | None:
    if getattr(job, 'automatic', False):
        return str(_('Automatic recovery'))
    return names.user(request, job.user_id)


def lost_disks(server: api.Item) -> str:
    return ', '.join(tables.words(_DISKS, disk) for disk in server.loses)


def how(server: api.Item) -> list[str]:
    """Notes on how a server moves, or would."""
    method = getattr(server, 'method', None)
    return [str(note) for note in (
        method and tables.words(_METHODS, method),
        server.arrives_as and _('Arrives as %s') % server.arrives_as,
        server.loses and _('Without its %s') % lost_disks(server),
    ) if note] if server.destination else []


class _HostLink(tables.Link):
    """Opens a dialog for the host of its row, which may be a job."""

    def get_link_url(self, datum: ty.Any = None) -> str:
        return base_tables.dialog_url(
            self.request, self.url, [datum.host])


class EvacuateLink(_HostLink):
    name = 'evacuate'
    verbose_name = _('Evacuate Host')
    url = tabs.url_name('evacuate')
    rules = (evacuation_rules.CREATE,)
    tab = tabs.EVACUATIONS


class DrainLink(_HostLink):
    name = 'drain'
    verbose_name = _('Drain Host')
    url = tabs.url_name('start_drain')
    rules = (drain_rules.CREATE,)
    tab = tabs.DRAINS


class EvacuateAgain(EvacuateLink):
    verbose_name = _('Evacuate Again')

    def applies(self, request: http.HttpRequest, job: ty.Any) -> bool:
        return job.status in ('incomplete', 'cancelled')


class DrainAgain(DrainLink):
    verbose_name = _('Drain Again')

    def applies(self, request: http.HttpRequest, job: ty.Any) -> bool:
        return job.status in ('incomplete', 'cancelled') and not (
            job.undoes or job.evacuation_id)


class CancelEvacuation(tables.Link):
    name = 'cancel'
    verbose_name = _('Cancel Job')
    url = tabs.url_name('cancel_evacuation')
    rules = (evacuation_rules.CANCEL,)
    tab = tabs.EVACUATIONS

    def applies(self, request: http.HttpRequest, job: ty.Any) -> bool:
        return job.status in OPEN


class CancelDrain(CancelEvacuation):
    url = tabs.url_name('cancel_drain')
    rules = (drain_rules.CANCEL,)
    tab = tabs.DRAINS


class UndoDrain(tables.Link):
    name = 'undo'
    verbose_name = _('Undo Drain')
    url = tabs.url_name('undo_drain')
    rules = (drain_rules.UNDO,)
    tab = tabs.DRAINS

    def applies(self, request: http.HttpRequest, job: ty.Any) -> bool:
        return not job.undoes


_JOB_FILTER = (('host', _('Host =')), ('status', _('Status =')))


class EvacuationsTable(tables.MarkerTable):
    host = horizon_tables.WrappingColumn(
        'host', verbose_name=_('Host'), link=tabs.url_name('evacuation'))
    status = horizon_tables.WrappingColumn(_status, verbose_name=_('Status'))
    progress = horizon_tables.Column(
        _progress, verbose_name=_('Instances'), sortable=False)
    user = base_tables.Column(_started_by, verbose_name=_('Started By'))
    created_at = tables.time_column('created_at', _('Started At'))
    finished_at = tables.time_column('finished_at', _('Ended At'))

    class Meta:
        name = 'lifecycle_evacuations'
        verbose_name = _('Evacuations')
        no_data_message = _(
            'No evacuation is on record. Start one from a host that is down.')
        table_actions = (tables.filter_by(*_JOB_FILTER),)
        row_actions = (CancelEvacuation, EvacuateAgain)


class DrainsTable(EvacuationsTable):
    host = horizon_tables.WrappingColumn(
        lambda job: _('%s (undo)') % job.host if job.undoes else job.host,
        verbose_name=_('Host'), link=tabs.url_name('drain'))

    class Meta:
        name = 'lifecycle_drains'
        verbose_name = _('Drains')
        no_data_message = _(
            'No drain is on record. Start one from a host that is up.')
        table_actions = (tables.filter_by(*_JOB_FILTER),)
        row_actions = (CancelDrain, DrainAgain, UndoDrain)


class Evacuations(pages.Page):
    kind = EVACUATION
    tab = kind.tab
    table_class = EvacuationsTable
    failure = _('Unable to list the jobs.')

    def load_rows(self) -> list[api.Item]:
        resource = self.kind.resource
        jobs = self.table.load_page(self.failure, resource, resource)
        _warn_of_brake(self, self.table.reply)
        self.is_changing |= any(map(_is_moving, jobs))
        return list(jobs)


class Drains(Evacuations):
    kind = DRAIN
    tab = kind.tab
    table_class = DrainsTable


def _server_status(server: api.Item) -> tables.Noted:
    name, style = _SERVER_STATUSES.get(server.status, (server.status, ''))
    count = server.failed_attempts
    return tables.Noted(
        name, server.left_behind and _('Left behind'),
        getattr(server, 'trashed', False) and _('In the trash'),
        count and ngettext(
            '%d failed attempt', '%d failed attempts', count) % count,
        style=style if server.left_behind or style == 'warning' else '')


def _server_url(server: api.Item) -> str:
    return tabs.server_url(server.id, getattr(server, 'trashed', False))


class ServersTable(tables.Table):
    name = horizon_tables.WrappingColumn(
        dialogs.label, verbose_name=_('Instance Name'), link=_server_url)
    project_id = tables.project_column()
    status = horizon_tables.Column(_server_status, verbose_name=_('Status'))
    destination = horizon_tables.WrappingColumn(
        lambda server: server.destination and tables.Noted(
            server.destination, *how(server)),
        verbose_name=_('Destination'))
    reason = horizon_tables.WrappingColumn('reason', verbose_name=_('Reason'))

    class Meta:
        name = 'lifecycle_moves'
        verbose_name = _('Instances')
        hidden_title = False
        pagination_param = 'page'
        no_data_message = _('It has no instances to move.')
        table_actions = (tables.filter_by(
            ('name', _('Instance Name Contains')), ('status', _('Status')),
            ('project_id', _('Project')), ('destination', _('Destination'))),)


class Evacuation(pages.DetailPage):
    kind = EVACUATION
    tab = kind.tab
    table_class = ServersTable
    list_class = EvacuationsTable
    failure = _('Unable to show the job.')

    def read_subject(self, subject_id: str) -> rest.Json:
        return dict(self.client.get(
            rest.path(self.kind.resource, subject_id))[self.kind.key])

    def parts(self) -> list[rest.Json]:
        self.is_changing = _is_moving(self.subject)
        return sorted(
            self.subject.servers, key=lambda each: not each['left_behind'])

    def title(self) -> str:
        return str(_('Evacuation of %s') % self.subject.host)

    def facts(self) -> pages.Facts:
        job = self.subject
        return [
            (_('ID'), job.id),
            (_('Status'), _status(job)),
            (_('Instances'), _progress(job)),
            (_('Started By'), _started_by(self.request, job)),
            (_('Started At'), tables.when(self.request, job.created_at)),
            (_('Ended At'), tables.when(self.request, job.finished_at)),
            *self.own_facts(job)]

    def own_facts(self, job: api.Item) -> pages.Facts:
        consent = job.accept_disk_loss
        return [
            (_('Arrive Shut Off'), job.arrive_stopped and _('Yes')),
            (_('Disks Given Up'), consent and (
                _('Any that no other host sees') if consent is True
                else dialogs.some_names([
                    api.Item(**each) for each in job.servers
                    if each['id'] in consent]))),
        ]


class Drain(Evacuation):
    kind = DRAIN
    tab = kind.tab
    list_class = DrainsTable

    def title(self) -> str:
        return str((_('Undo of the drain of %s') if self.subject.undoes
                    else _('Drain of %s')) % self.subject.host)

    def own_facts(self, job: api.Item) -> pages.Facts:
        return [
            (_('Warning'), job.warning),
            (_('May Reboot'), job.allow_reboot and _('Yes')),
            (_('Confirms Resizes'), job.confirm_resizes and _('Yes')),
            (_('Undoes'),
             job.undoes and tables.link('drain', job.undoes, job.undoes)),
            (_('Taken Over By'), job.evacuation_id and tables.link(
                'evacuation', job.evacuation_id, _('An evacuation'))),
        ]

# SPDX-License-Identifier: Apache-2.0
"""Stop in a mode, and start what a stop has offloaded."""

from collections import abc
import typing as ty

from django import forms
from django import http
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard.instances import servers
from nova_lifecycle_dashboard import outcomes
from nova_lifecycle_dashboard import policy

OFFLOADED = 'SHELVED_OFFLOADED'

_BLOCKERS = {
    'ephemeral_disk': _('the data on its ephemeral disks'),
    'uefi_variables': _('its UEFI variables'),
    'persistent_memory': _('the data in its persistent memory'),
    'memory': _('the contents of its memory'),
    'vtpm': _('it has a vTPM'),
    'shares': _('it has shares attached'),
    'accelerator_port': _('it has a port with an accelerator'),
    'signed_image': _('it may boot only a signed image'),
    'host_down': _('its host is down'),
}


def _in_words(blockers: abc.Iterable[str]) -> str:
    return '; '.join(str(_BLOCKERS.get(name, name)) for name in blockers)


class Stop(servers.Dialog):
    body_template = 'lifecycle/instances/_stop.html'
    version = rest.FIRST
    dangerous = ends_on_list = True
    modes: abc.Sequence[str] = ('auto', 'retain', 'offload')

    def title(self) -> str:
        return str(ngettext(
            'Shut Off Instance', 'Shut Off Instances', len(self.servers)))

    def load(self) -> None:
        super().load()
        self.page_title = self.submit_label = self.title()
        #: Whether the losses were asked for. If not, none can be accepted.
        self.surveyed = len(self.servers) <= api.FEW and api.has(
            self.request, version=rest.V1_7)
        self.outlooks = [
            (server, outlook) for server in self.servers if self.surveyed and (
                outlook := servers.settings(
                    self.request, server.id).stop_outlook)]
        self.blocked = [(server, _in_words(outlook['obstacles']))
                        for server, outlook in self.outlooks
                        if outlook['obstacles']]
        self.may_offload = len(self.blocked) < len(self.servers) and all(
            policy.allows(self.request, (policy.SHELVE, policy.UNSHELVE),
                          server.tenant_id) for server in self.servers)
        self.modes = [mode for mode in self.modes
                      if self.may_offload or mode != 'offload']
        self.can_submit = bool(self.modes)

    def _explain_auto(self) -> str:
        return {
            ('retain',): _('Here, that keeps the host.'),
            ('offload',): _('Here, that offloads. Nothing is lost.'),
        }.get(
            tuple({outlook['auto'] for _server, outlook in self.outlooks}),
            _('Offloads if the cloud prefers that and nothing would be lost.'))

    def get_fields(self) -> dict[str, forms.Field]:
        labels = {
            'auto': dialogs.choice(
                _("The cloud's choice"), self._explain_auto()),
            'retain': dialogs.choice(_('Keep the host'), _(
                'Its place stays reserved, so it can always start again.')),
            'offload': dialogs.choice(_('Offload'), _(
                'Frees the host, and keeps the root disk, the volumes and the '
                'addresses. The next start takes longer, and needs a host '
                'with room.')),
        }
        fields: dict[str, forms.Field] = {}
        if self.modes:
            fields['mode'] = forms.ChoiceField(
                label=_('Mode'), widget=forms.RadioSelect,
                choices=[(mode, labels[mode]) for mode in self.modes],
                initial=self.modes[0])
        for server, outlook in self.outlooks:
            if self.may_offload and outlook['losses'] and (
                    not outlook['obstacles']):
                fields[self._consent(server, outlook)] = forms.BooleanField(
                    required=False,
                    label=_('Let an offload of %(name)s lose %(losses)s') % {
                        'name': dialogs.label(server),
                        'losses': _in_words(outlook['losses'])})
        return fields

    @staticmethod
    def _consent(server: api.Item, outlook: rest.Json) -> str:
        """A tick counts only for the losses that were shown beside it."""
        return '-'.join(['lose', server.id, *outlook['losses']])

    def submit(self, data: dict[str, ty.Any]) -> None:
        if not self.modes:
            raise dialogs.Refused(_('It cannot be offloaded.'))
        mode = data['mode']
        consents = {
            server.id: data[key] for server, outlook in self.outlooks
            if mode == 'offload' and
            (key := self._consent(server, outlook)) in data}
        if not all(consents.values()):
            raise dialogs.Refused(_(
                'Nothing was done. An offload would lose what is named below: '
                'tick each box to accept that.'))

        def stop(server: api.Item) -> None:
            options: rest.Json = {'lifecycle:mode': mode}
            if server.id in consents:
                options['lifecycle:accept_loss'] = True
            api.client(self.request).server_action(
                server.id, 'os-stop', options)

        done = dialogs.for_selection(
            self.request, self.servers, stop,
            _('Unable to shut off %(name)s.'))
        outcomes.follow(self.request, done, 'instances')
        dialogs.report(
            self.request,
            _('Offloading: %s.') if mode == 'offload' else
            _('Shutting off: %s.'), done)


class Offload(Stop):
    """For a server that is off already."""

    modes = ('offload',)

    def title(self) -> str:
        return str(ngettext(
            'Offload Instance', 'Offload Instances', len(self.servers)))


def start(request: http.HttpRequest, stopped: abc.Sequence[api.Item]) -> None:
    def start_one(server: api.Item) -> None:
        # The list can't tell them apart, so both kinds have the button.
        by_hand = server.status == OFFLOADED and api.has(
            request, version=rest.V1_4) and (
                not servers.settings(request, server.id).offloaded)
        api.client(request).server_action(
            server.id, 'unshelve' if by_hand else 'os-start')

    done = dialogs.for_each(
        request, stopped, start_one, _('Unable to start %(name)s.'))
    outcomes.follow(request, done, 'instances')
    dialogs.report(request, _('Starting: %s.'), done)

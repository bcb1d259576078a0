# SPDX-License-Identifier: Apache-2.0
"""Choose what is done with a server if its host dies."""

import typing as ty

from django import forms
from django.utils.translation import gettext_lazy as _

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard.instances import servers

CHOICES = {
    'restart': (_('Restart it on another host'),
                _('It runs again if it was running.')),
    'stopped': (_('Move it, and leave it shut off'),
                _('You start it when you are ready.')),
    'manual': (_('Leave it where it is'),
               _('For those who run their own failover. It stays down until '
                 'the host is back, or an administrator moves it.')),
}


class Edit(servers.DialogForOne):
    body_template = 'lifecycle/instances/_one.html'
    page_title = _('Edit Recovery')
    submit_label = _('Save')
    version = rest.V1_5

    def get_fields(self) -> dict[str, forms.Field]:
        return {'recovery': forms.ChoiceField(
            label=_('If its host dies'), widget=forms.RadioSelect,
            initial=self.settings.recovery,
            choices=[(key, dialogs.choice(*words))
                     for key, words in CHOICES.items()])}

    def submit(self, data: dict[str, ty.Any]) -> None:
        servers.change(self.request, self.server.id, recovery=data['recovery'])
        dialogs.report(
            self.request, _('Saved the recovery of %s.'), self.servers)

# SPDX-License-Identifier: Apache-2.0
"""Set and lift protection."""

import typing as ty

from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext_lazy

from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard.instances import servers


class Protect(servers.Dialog):
    body_template = 'lifecycle/instances/_protect.html'
    protected = True
    failure = _('Unable to protect %(name)s.')
    success = _('Protected: %s.')

    @staticmethod
    def title(count: int) -> str:
        return ngettext_lazy('Protect Instance', 'Protect Instances', count)

    def load(self) -> None:
        super().load()
        self.page_title = self.submit_label = self.title(len(self.servers))

    def submit(self, data: dict[str, ty.Any]) -> None:
        dialogs.report(self.request, self.success, dialogs.for_selection(
            self.request, self.servers,
            lambda server: servers.change(
                self.request, server.id, protected=self.protected),
            self.failure))


class Unprotect(Protect):
    protected = False
    dangerous = True
    failure = _('Unable to lift the protection of %(name)s.')
    success = _('No longer protected: %s.')

    @staticmethod
    def title(count: int) -> str:
        return ngettext_lazy(
            'Unprotect Instance', 'Unprotect Instances', count)

# SPDX-License-Identifier: Apache-2.0
"""A panel that is in no menu. It gives the dialogs their addresses."""

from django.utils.translation import gettext_lazy as _
import horizon

from nova_lifecycle_dashboard.instances import stock


class Instances(horizon.Panel):
    name = _('Instances')
    slug = 'lifecycle_instances'
    permissions = ('openstack.services.compute',)
    nav = False

    def __init__(self) -> None:
        super().__init__()
        # Horizon registers panels before it imports customization_module, so
        # the operator has the last word.
        stock.extend()

# SPDX-License-Identifier: Apache-2.0
"""The panel."""

from django.utils.translation import gettext_lazy as _

from nova_lifecycle_dashboard.admin import tabs
from nova_lifecycle_dashboard import panels


class Lifecycle(panels.Panel):
    name = _('Lifecycle')
    slug = 'lifecycle'
    # Horizon takes an inner tuple to mean any of its rules.
    policy_rules = (tuple(('compute', tab.rule) for tab in tabs.ALL),)

# SPDX-License-Identifier: Apache-2.0
"""The panel."""

from django.utils.translation import gettext_lazy as _

from nova_lifecycle.osc import client as rest
from nova_lifecycle.policies import trash as rules
from nova_lifecycle_dashboard import panels


class Trash(panels.Panel):
    name = _('Trash')
    slug = 'lifecycle_trash'
    policy_rules = (('compute', rules.INDEX),)
    feature = 'trash'
    version = rest.V1_3

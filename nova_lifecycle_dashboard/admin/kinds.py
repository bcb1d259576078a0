# SPDX-License-Identifier: Apache-2.0
"""Words for the kinds of resources that plans list."""

from django.utils.translation import gettext_lazy as _

from nova_lifecycle_dashboard.admin import tables

_NAMES = {
    'backup': _('Volume backup'),
    'compute_quota': _('Compute quota'),
    'floating_address': _('Floating IP'),
    'floating_ip': _('Floating IP'),
    'image': _('Image'),
    'key_pair': _('Key pair'),
    'load_balancer': _('Load balancer'),
    'network': _('Network'),
    'network_quota': _('Network quota'),
    'port': _('Port'),
    'quota': _('Quota'),
    'retention_rule': _('Retention rule'),
    'router': _('Router'),
    'schedule': _('Schedule'),
    'security_group': _('Security group'),
    'server': _('Instance'),
    'server_group': _('Server group'),
    'snapshot': _('Volume snapshot'),
    'stack': _('Stack'),
    'subnet': _('Subnet'),
    'trunk': _('Trunk'),
    'volume': _('Volume'),
    'volume_quota': _('Volume quota'),
}


def name(kind: str) -> str:
    return tables.words(_NAMES, kind)


def not_checked(kind: str, reason: str) -> str:
    return str(_('Not checked: %(kind)s. %(reason)s') % {
        'kind': name(kind), 'reason': reason})

# SPDX-License-Identifier: Apache-2.0
"""Who may see the hosts' health, and fence a host."""

from nova_lifecycle.policies import base

INDEX = f'{base.PREFIX}:hosts:index'
FENCE = f'{base.PREFIX}:hosts:fence'

RULES = [
    base.rule(
        INDEX, base.ADMIN, 'List the compute hosts, with their health.',
        'GET /os-lifecycle/hosts'),
    base.rule(
        FENCE, base.ADMIN,
        'Power a compute host off, with all its guests, and mark it forced '
        'down.', 'POST /os-lifecycle/hosts/{host}/action (fence)'),
]

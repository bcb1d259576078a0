# SPDX-License-Identifier: Apache-2.0
"""Rules of the survival check."""

from nova_lifecycle.policies import base

SHOW = f'{base.PREFIX}:survival'

RULES = [
    base.rule(
        SHOW, base.ADMIN,
        'Show whether the loss of each host could be survived. This names '
        'hosts, and the servers of every project.',
        'GET /os-lifecycle/survival'),
]

# SPDX-License-Identifier: Apache-2.0
"""Rules of the report on stopped servers. Actions keep Nova's own rules."""

from nova_lifecycle.policies import base

REPORT = f'{base.PREFIX}:stopped:report'

RULES = [
    base.rule(
        REPORT, base.ADMIN,
        'Show what the stopped servers of all projects hold, and on which '
        'hosts.',
        'GET /os-lifecycle/stopped-servers',
        'GET /os-lifecycle/stopped-usage'),
]

# SPDX-License-Identifier: Apache-2.0
"""What all rules share."""

from oslo_policy import policy

PREFIX = 'os_compute_api:os-lifecycle'

# Nova's own base rules, so that an operator's overrides of them carry over.
ADMIN = 'rule:context_is_admin'
PROJECT_READER_OR_ADMIN = 'rule:project_reader_or_admin'
PROJECT_MEMBER_OR_ADMIN = 'rule:project_member_or_admin'
ANYONE = '@'


def rule(
    name: str, check: str, description: str, *operations: str,
) -> policy.RuleDefault:
    """Define a rule that guards operations written as ``'GET /path'``."""
    return policy.DocumentedRuleDefault(
        name, check, description,
        [{'method': method, 'path': path} for method, path in (
            operation.split(' ', 1) for operation in operations)],
        scope_types=['project'])


DISCOVER = f'{PREFIX}:show'
METRICS = f'{PREFIX}:metrics'

RULES = [
    rule(DISCOVER, ANYONE, 'Show the API versions and the features that are '
         'on.', 'GET /os-lifecycle'),
    rule(METRICS, f'{ADMIN} or role:lifecycle_monitor',
         'Show the metrics of the whole cloud, which name cells and hosts.',
         'GET /os-lifecycle/metrics'),
]

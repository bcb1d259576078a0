# SPDX-License-Identifier: Apache-2.0
"""Policy rules, a module for each feature. They go in Nova's policy file."""

from oslo_policy import policy

from nova_lifecycle.policies import base
from nova_lifecycle.policies import drain
from nova_lifecycle.policies import evacuation
from nova_lifecycle.policies import events
from nova_lifecycle.policies import fencing
from nova_lifecycle.policies import orphan_projects
from nova_lifecycle.policies import orphans
from nova_lifecycle.policies import servers
from nova_lifecycle.policies import stop
from nova_lifecycle.policies import survival
from nova_lifecycle.policies import transfer
from nova_lifecycle.policies import trash


def list_rules() -> list[policy.RuleDefault]:
    return [*base.RULES, *trash.RULES, *evacuation.RULES, *stop.RULES,
            *orphans.RULES, *events.RULES, *servers.RULES, *fencing.RULES,
            *drain.RULES, *survival.RULES, *orphan_projects.RULES,
            *transfer.RULES]

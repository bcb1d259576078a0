# SPDX-License-Identifier: Apache-2.0
"""Rules of drains."""

from oslo_policy import policy

RULES: list[policy.RuleDefault] = []

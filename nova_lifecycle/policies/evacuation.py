# SPDX-License-Identifier: Apache-2.0
"""Rules of the evacuation feature."""

from oslo_policy import policy

RULES: list[policy.RuleDefault] = []

# SPDX-License-Identifier: Apache-2.0
"""Rules of deleted projects."""

from oslo_policy import policy

RULES: list[policy.RuleDefault] = []

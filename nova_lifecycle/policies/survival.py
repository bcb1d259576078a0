# SPDX-License-Identifier: Apache-2.0
"""Rules of the survival check."""

from oslo_policy import policy

RULES: list[policy.RuleDefault] = []

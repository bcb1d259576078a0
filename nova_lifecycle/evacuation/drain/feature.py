# SPDX-License-Identifier: Apache-2.0
"""Drain a live host."""

from nova_lifecycle.runtime import feature

FEATURE = feature.Feature()

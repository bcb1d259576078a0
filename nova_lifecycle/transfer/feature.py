# SPDX-License-Identifier: Apache-2.0
"""Give a server to another user or project."""

from nova_lifecycle.runtime import feature

FEATURE = feature.Feature()

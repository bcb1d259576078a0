# SPDX-License-Identifier: Apache-2.0
"""What deleted projects left."""

from nova_lifecycle.runtime import feature

FEATURE = feature.Feature()

# SPDX-License-Identifier: Apache-2.0
"""Keep the trash from filling the hosts."""

from nova_lifecycle.runtime import feature

FEATURE = feature.Feature()

# SPDX-License-Identifier: Apache-2.0
"""A config drive that an image can demand. The series enforces it."""

from nova_lifecycle.config_drive import check
from nova_lifecycle.runtime import feature

FEATURE = feature.Feature(
    name='config_drive', checks={'Image config drive values': check.images})

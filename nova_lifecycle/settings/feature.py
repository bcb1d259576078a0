# SPDX-License-Identifier: Apache-2.0
"""``/os-lifecycle/servers/{id}``, made of the other features' settings."""

from collections import abc

from nova_lifecycle.runtime import feature
from nova_lifecycle.settings import api


def serving(features: abc.Sequence[feature.Feature]) -> feature.Feature:
    return feature.Feature(routes=api.routes(
        {name: it for each in features for name, it in each.settings.items()},
        {name: it for each in features for name, it in each.actions.items()}))

# SPDX-License-Identifier: Apache-2.0
"""Stop and start a server at set times."""

from nova_lifecycle.runtime import feature
from nova_lifecycle.schedules import change
from nova_lifecycle.schedules import fire

_TEXT = {'type': ['string', 'null'], 'maxLength': 255}

FEATURE = feature.Feature(
    name='schedules',
    settings={
        'schedule': feature.Setting(change.view, {
            'type': ['object', 'null'],
            'properties': dict.fromkeys(('stop', 'start', 'timezone'), _TEXT),
            'additionalProperties': False}, change.prepare),
        'schedule_status': feature.Setting(change.status)},
    actions={'skip_schedule': feature.Action(
        change.skip, {'until': {'type': 'string', 'maxLength': 64}})},
    workers=(fire.Clock,))

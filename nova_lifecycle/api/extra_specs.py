# SPDX-License-Identifier: Apache-2.0
"""Validators for our flavor extra specs.

Nova loads these wherever the package is installed, patched or not.
"""

from nova.api.validation.extra_specs import base


def register() -> list[base.ExtraSpecValidator]:
    return [
        base.ExtraSpecValidator(
            name='lifecycle:priority',
            description=(
                "The server's rank when its host is evacuated: higher moves "
                "first. The default is 0."),
            value={'type': int, 'description': 'An integer.'}),
        base.ExtraSpecValidator(
            name='lifecycle:stop_mode',
            description=(
                'What a stop in ``auto`` mode does. Overrides '
                '``[lifecycle] stop_mode``.'),
            value={
                'type': str,
                'description': 'Keep the host space, or free it.',
                'enum': ['retain', 'offload']}),
        base.ExtraSpecValidator(
            name='lifecycle:idle_offload_after',
            description=(
                'How long a server stays stopped before it is offloaded. '
                'Overrides ``[lifecycle] idle_offload_after``.'),
            value={'type': int, 'description': 'Seconds; 0 is never.',
                   'min': 0, 'max': 3650 * 86400}),
    ]

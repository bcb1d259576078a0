# SPDX-License-Identifier: Apache-2.0
"""What other features may ask of evacuation."""

from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation import automatic


def start_automatic_jobs(context: types.Context) -> None:
    """Do now what the next poll would do for a host that is forced down."""
    automatic.look(context)

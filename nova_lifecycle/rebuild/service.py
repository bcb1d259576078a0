# SPDX-License-Identifier: Apache-2.0
"""What other features may ask of rebuilds."""

from nova_lifecycle.adapters import types
from nova_lifecycle.rebuild import copies
from nova_lifecycle.rebuild import keep
from nova_lifecycle.rebuild import store

copies_of = store.of_server


def images_of(context: types.Context, instance: types.Instance) -> list[str]:
    """Return the images that hold a server's disk copies."""
    return [copy.image_id for copy in copies.review(context, instance)
            if copy.image_id and copy.status != store.DELETING]


def is_unfinished(instance: types.Instance) -> bool:
    """Whether a rebuild has yet to end, or to be called off."""
    return keep.KEEPING in instance.system_metadata

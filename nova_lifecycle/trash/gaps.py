# SPDX-License-Identifier: Apache-2.0
"""The times that a server has spent in the trash, which are not its usage."""

import datetime

from nova_lifecycle.adapters import types
from nova_lifecycle import clock

#: ``start+seconds`` for each stay, oldest first. It outlasts the trash.
KEY = 'lifecycle_trash_gaps'
#: As many as fit in a system_metadata value.
MAX_GAPS = 12

_EPOCH = datetime.datetime(1970, 1, 1)


def _stored(instance: types.Instance) -> dict[int, int]:
    pairs = (each.partition('+')
             for each in instance.system_metadata.get(KEY, '').split())
    return {int(start): int(length) for start, _plus, length in pairs}


def read(
    instance: types.Instance,
) -> list[tuple[datetime.datetime, datetime.datetime]]:
    """Return the start and the end of each stay that has ended."""
    return [(_EPOCH + datetime.timedelta(0, start),
             _EPOCH + datetime.timedelta(0, start + length))
            for start, length in _stored(instance).items()]


def ending_now(
    instance: types.Instance, deleted_at: datetime.datetime | None,
) -> dict[str, str | None]:
    """Return the key that adds a stay, or lengthens it after a failed try."""
    if deleted_at is None:
        return {}
    start = int((deleted_at - _EPOCH).total_seconds())
    length = max(int((clock.now() - deleted_at).total_seconds()), 0)
    gaps = sorted({**_stored(instance), start: length}.items())
    if len(gaps) > MAX_GAPS:
        # The sum stays right, though the second now counts as earlier.
        gaps[:2] = [(gaps[0][0], gaps[0][1] + gaps[1][1])]
    return {KEY: ' '.join(f'{start}+{length}' for start, length in gaps)}

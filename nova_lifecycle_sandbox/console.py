# SPDX-License-Identifier: Apache-2.0
"""Read what the image ``tiny`` prints on its console."""

import dataclasses
import json
import re
import typing as ty

_BOOT = re.compile(
    r'GUEST boot number (\d+) on disk (\w+)\s+'
    r'GUEST (?:no config drive|meta_data\.json: (.*))\s+GUEST ready')


@dataclasses.dataclass(frozen=True)
class Boot:
    """One boot. The number and the disk's id are kept on the disk itself."""

    number: int
    disk: str
    # The config drive's meta_data.json, if the guest found a drive.
    meta_data: dict[str, ty.Any] | None


def boots(console_log: str) -> list[Boot]:
    return [Boot(int(number), disk, json.loads(drive) if drive else None)
            for number, disk, drive in _BOOT.findall(console_log)]

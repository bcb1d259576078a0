# SPDX-License-Identifier: Apache-2.0
"""Who moves first. Pure."""

import collections
from collections import abc
import dataclasses

#: A priority beyond this counts as this.
MAX_PRIORITY = 2**63 - 1


@dataclasses.dataclass(frozen=True)
class Entrant:
    id: str
    project_id: str
    #: From the flavor, which the operator controls.
    priority: int = 0
    #: From the server's metadata, which its owner controls.
    own_priority: int = 0
    running: bool = True
    trashed: bool = False
    affinity_group: str | None = None

    @property
    def unit(self) -> str | None:
        """A trashed member follows its group, and never holds it up."""
        return None if self.trashed else self.affinity_group


def parse_priority(text: str | None) -> int:
    try:
        return max(-MAX_PRIORITY, min(MAX_PRIORITY, int(text or 0)))
    except ValueError:
        return 0


def tier(trashed: bool, priority: int) -> tuple[bool, int]:
    """Return a sort key: a lower tier gets room before a higher one."""
    return trashed, -priority


def rank(entrants: abc.Sequence[Entrant]) -> list[Entrant]:
    """Order servers that are given oldest first.

    The members of an affinity group end up side by side, each with the highest
    priority among them.
    """
    def own_tier(entrant: Entrant) -> tuple[bool, int]:
        return tier(entrant.trashed, entrant.priority)

    places = sorted(
        entrants, key=lambda each: (own_tier(each), not each.running))
    # An owner's priorities only decide which of their servers takes each of
    # their places, so no project gains on another.
    queues: dict[object, collections.deque[Entrant]] = (
        collections.defaultdict(collections.deque))
    for entrant in sorted(places, key=lambda each: -each.own_priority):
        queues[own_tier(entrant), entrant.project_id].append(entrant)
    units: dict[str, list[Entrant]] = {}
    for place in places:
        entrant = queues[own_tier(place), place.project_id].popleft()
        units.setdefault(entrant.unit or entrant.id, []).append(entrant)
    return [dataclasses.replace(member, priority=members[0].priority)
            for members in units.values() for member in members]

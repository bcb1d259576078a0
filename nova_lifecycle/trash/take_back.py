# SPDX-License-Identifier: Apache-2.0
"""Give a server back what it released, as far as that is still free.

A dry run takes the same steps without the writes, so it says what a restore
would do. Every step is safe to repeat.
"""

from collections import abc
import contextlib
import dataclasses

from oslo_log import log as logging

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters import neutron
from nova_lifecycle.adapters.nova import attachments
from nova_lifecycle.adapters.nova import groups
from nova_lifecycle.adapters.nova import quota
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import rules

LOG = logging.getLogger(__name__)


class Missing(Exception):
    """The message says why, and follows the thing's name and a colon."""


@dataclasses.dataclass(frozen=True)
class Outcome:
    kind: str
    id: str
    #: Why it does not come back; None if it does.
    reason: str | None

    def __str__(self) -> str:
        kind = self.kind.replace('_', ' ').replace('dns', 'DNS')
        return f'{kind[0].upper()}{kind[1:]} {self.id}: {self.reason}.'


@dataclasses.dataclass
class Attempt:
    context: types.Context
    instance: types.Instance
    dry_run: bool = False
    #: False to go on without what a service that is away would give.
    patient: bool = True
    #: Called before each step.
    keep_alive: abc.Callable[[], object] = lambda: None
    outcomes: list[Outcome] = dataclasses.field(default_factory=list)

    @contextlib.contextmanager
    def step(self, kind: str, id: str) -> abc.Iterator[None]:
        """Note what became of one thing. Its loss spares the others."""
        self.keep_alive()
        place, reason = len(self.outcomes), None
        try:
            yield
        except (Missing, neutron.Refused, cinder.Refused) as refusal:
            reason = str(refusal)
        except Exception:
            if self.patient:
                raise
            LOG.exception('Going on without %s', id, instance=self.instance)
            reason = 'its service did not answer'
        self.outcomes.insert(place, Outcome(kind, id, reason))

    @property
    def missing(self) -> list[Outcome]:
        return [each for each in self.outcomes if each.reason]


def volumes(attempt: Attempt, wanted: list[attachments.Volume]) -> None:
    context, instance = attempt.context, attempt.instance
    mappings = {
        each.volume_id: each for each in attachments.volumes(instance)}
    for volume in wanted:
        with attempt.step('volume', volume['volume_id']):
            begun = mappings.get(volume['volume_id'])
            if begun is None:
                cinder.check_free(context, instance, volume['volume_id'])
            if not (attempt.dry_run or (
                    begun and attachments.is_whole(begun))):
                attachments.reserve(context, instance, volume, begun)


def group(attempt: Attempt, group_id: str) -> None:
    context, instance = attempt.context, attempt.instance
    with attempt.step('server_group', group_id):
        try:
            _join(attempt, group_id)
        except Missing:
            if not attempt.dry_run:
                groups.leave(context, instance, group_id)
                groups.forget(context, instance)
            raise


def _join(attempt: Attempt, group_id: str) -> None:
    context, instance = attempt.context, attempt.instance
    # Join, then look: of two restores at once, one sees the other.
    found = (groups.get(context, group_id) if attempt.dry_run
             else groups.join(context, instance, group_id))
    if found is None:
        raise Missing('it has been deleted')
    if not fits_group(context, instance, found):
        raise Missing(f'its {found.policy} policy would be broken')
    try:
        if not attempt.dry_run:
            quota.check_restore(context, instance, found, entry.RESERVED)
    except exceptions.OverQuota as error:
        raise Missing('it has as many members as its quota allows') from error


def fits_group(
    context: types.Context, instance: types.Instance, found: groups.Group,
) -> bool:
    return not instance.host or rules.keeps_group_policy(
        found.policy, found.max_per_host, instance.host,
        groups.hosts_of_other_members(context, instance, found))

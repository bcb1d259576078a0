# SPDX-License-Identifier: Apache-2.0
"""Play the loss of a cell's hosts, one at a time, as a job would meet it."""

import collections
from collections import abc
import dataclasses
import typing as ty

from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import census
from nova_lifecycle.adapters.nova import eligibility
from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.evacuation.planning import ordering
from nova_lifecycle.evacuation.planning import planner
from nova_lifecycle.evacuation import recovery
from nova_lifecycle.evacuation import rules as job_rules
from nova_lifecycle.evacuation.survival import destinations
from nova_lifecycle.evacuation.survival import disks
from nova_lifecycle.evacuation.survival import reasons
from nova_lifecycle.evacuation.survival import rules
from nova_lifecycle import exceptions
from nova_lifecycle.trash import service as trash

LOG = logging.getLogger(__name__)

#: The system_metadata that the census has to read.
KEYS = (recovery.KEY, trash.LACKS_ROOT)

Members: ty.TypeAlias = list[census.Server]
Findings: ty.TypeAlias = dict[census.Server, reasons.Reason]


@dataclasses.dataclass
class _Queue:
    """A host's servers, in the order of a job."""

    live: dict[rules.Unit, destinations.Wish]
    trashed: dict[rules.Unit, destinations.Wish]
    #: Those that would not get as far as the scheduler.
    stuck: Findings


class Cell:

    def __init__(
        self,
        scheduler: eligibility.Scheduler,
        nodes: abc.Sequence[eligibility.Node],
        servers: abc.Sequence[census.Server],
        reach: disks.Map,
        priorities: abc.Mapping[str, str],
        draining: str | None = None,
    ) -> None:
        """:param draining: a host to take for emptied and disabled."""
        self._scheduler = scheduler
        self._reach = reach
        self._priorities = priorities
        self._draining = draining
        self._by_id = {each.uuid: each for each in servers}
        self._on: dict[str, Members] = collections.defaultdict(list)
        for server in servers:
            self._on[server.host].append(server)
        self._dead = frozenset(
            node.host for node in nodes
            if not node.up and self._on[node.host]) - {draining}
        self._hosts = destinations.Destinations(
            scheduler, nodes, self._by_id, reach, draining)
        self._judge = rules.Judge(self._hosts.room)
        self._in_order = scheduler.keeps_order and not draining
        self._kinds: dict[abc.Hashable, eligibility.Kind | None] = {}

    def lose(self, host: str) -> Findings:
        """Return the servers that a job is not sure to move, and why."""
        own, ahead = self._queue(host, host), []
        # What waits on hosts that are down already competes for the room.
        for dead in self._dead - {host}:
            queue = self._queue(dead, host)
            ahead += [*queue.live, *(
                self._rival(server, host)
                for server, reason in queue.stuck.items()
                if reason.cause == reasons.UNKNOWN)]
        if self._draining:
            # Wherever its servers have gone, they all need room once more.
            queue = self._queue(self._draining, host)
            own.live.update(queue.live)
            ahead += [*queue.trashed,
                      *(self._rival(server, host) for server in queue.stuck)]
        found = own.stuck
        for wishes in (own.live, own.trashed):
            for unit, fate in self._judge.fates(
                    list(wishes), ahead, self._in_order).items():
                wish = wishes[unit]
                found.update(dict.fromkeys(wish.members, (
                    reasons.MAY_FIT if fate is rules.Fate.TIGHT
                    else self._hosts.why_not(wish))))
            ahead += wishes
        return found

    def _rival(self, server: census.Server, lost: str) -> rules.Unit:
        return self._hosts.rival(
            server, self._kind(server) if server.request else None, lost)

    def _queue(self, source: str, lost: str) -> _Queue:
        queue = _Queue({}, {}, {})
        for members in self._ranked(source):
            kinds = {}
            for server in members:
                found = self._kind_or_obstacle(server)
                if isinstance(found, eligibility.Kind):
                    kinds[server] = found
                elif found:
                    queue.stuck[server] = found
            if not kinds:
                continue
            wish = self._hosts.wish(kinds, lost)
            if isinstance(wish, reasons.Reason):
                queue.stuck.update(dict.fromkeys(kinds, wish))
                continue
            wishes = (queue.trashed if job_rules.stays_in_trash(members[0])
                      else queue.live)
            wishes[self._hosts.unit(wish)] = wish
        return queue

    def _ranked(self, host: str) -> abc.Iterable[Members]:
        units: dict[str, Members] = {}
        for entrant in ordering.rank(list(map(self._entrant, self._on[host]))):
            units.setdefault(entrant.unit or entrant.id, []).append(
                self._by_id[entrant.id])
        return units.values()

    def _entrant(self, server: census.Server) -> ordering.Entrant:
        group = server.group
        return ordering.Entrant(
            server.uuid, server.project_id,
            priority=ordering.parse_priority(
                server.request.demand.priority(self._priorities)
                if server.request else None),
            own_priority=ordering.parse_priority(server.own_priority),
            running=job_rules.arrival_state(server, False) == vm_states.ACTIVE,
            trashed=job_rules.stays_in_trash(server),
            affinity_group=(
                group.id if group and group.policy == planner.AFFINITY
                else None))

    def _kind_or_obstacle(
        self, server: census.Server,
    ) -> eligibility.Kind | reasons.Reason | None:
        """Return None for a server that is on its way out."""
        if server.task_state == task_states.DELETING:
            return None
        if recovery.of(server) == recovery.MANUAL and (
                not job_rules.stays_in_trash(server)):
            return reasons.CHOSEN
        if server.request is None:
            return reasons.NO_SPEC
        kind = self._kind(server)
        if kind is None:
            return reasons.cannot_follow(
                "its request; the scheduler's log says why")
        if server.vm_state == vm_states.BUILDING:
            return reasons.BUILDING
        verdict = job_rules.judge_server(
            evacuate.Server(
                server, list(server.own_disks),
                'a vTPM' if server.request.demand.has_vtpm else
                'a share attached' if server.has_share else None,
                server.migration),
            lacks_root=trash.LACKS_ROOT in server.system_metadata)
        return self._obstacle(server, verdict) or (
            reasons.cannot_follow(kind.doubt) if kind.doubt else kind)

    def _obstacle(
        self, server: census.Server, verdict: job_rules.Verdict,
    ) -> reasons.Reason | None:
        changing = server.migration or server.task_state
        if verdict.action is job_rules.Action.SKIP and not changing:
            return reasons.Reason(reasons.UNMOVABLE, verdict.reason or '')
        if verdict.action not in (
            job_rules.Action.MOVE, job_rules.Action.CONFIRM_RESIZE,
        ) or (server.vm_state == vm_states.SHELVED and server.task_state):
            return reasons.busy(server.task_state or server.vm_state)
        reach = self._reach.reach(server)
        if reach is None:
            return reasons.disks_unknown(self._reach.silent)
        if server.own_disks and not reach:
            return reasons.local_disk(server.own_disks)
        return None

    def _kind(self, server: census.Server) -> eligibility.Kind | None:
        request = server.request
        assert request is not None
        key = (*request[:3], server.project_id)
        if key not in self._kinds:
            try:
                self._kinds[key] = self._scheduler.kind_of(
                    request, server.project_id)
            except exceptions.Unavailable:
                raise
            except Exception:
                LOG.exception('Could not follow the request of server %s',
                              server.uuid)
                self._kinds[key] = None
        return self._kinds[key]

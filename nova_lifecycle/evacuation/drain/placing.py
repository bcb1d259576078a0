# SPDX-License-Identifier: Apache-2.0
"""What a drain adds to the search for destinations, in a dry run too."""

from collections import abc
import dataclasses
import typing as ty

from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import migrate
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.evacuation.drain import records as drains
from nova_lifecycle.evacuation.drain import rules
from nova_lifecycle.evacuation.planning import disks
from nova_lifecycle.evacuation.planning import placing
from nova_lifecycle.evacuation.planning import planner
from nova_lifecycle.evacuation import records
from nova_lifecycle.stop import service as stop

Action = rules.Action


class Finder(disks.Finder):
    """Disks follow a server to any host that can take part in a drain."""

    def ask(self, context: types.Context, hosts: abc.Iterable[str]) -> None:
        answers = rpc.ask_hosts(
            set(hosts) - self.asked,
            lambda host: rpc.ask_host(context, host, 'can_drain'))
        self.asked |= set(answers)
        self.silent |= {
            host for host, answer in answers.items() if answer is not True}

    def forget_doubts(self) -> None:
        self.asked -= self.silent
        self.silent = frozenset()

    def witnesses(self, server_id: str) -> tuple[set[str], set[str]]:
        return set(self.asked - self.silent), set()


@dataclasses.dataclass
class Ticket(placing.Ticket):
    method: str | None = None

    def arrival(self, job: records.Job) -> tuple[str, str | None]:
        return rules.arrival(self.server.instance.vm_state, self.method)


class Placer(placing.Placer):
    """Moves servers off the job's host; for an undo, onto it."""

    _job: drains.Drain

    def open_moves(self) -> abc.Sequence[records.Move]:
        raise NotImplementedError()

    def is_to_move(self, server: evacuate.Server) -> bool:
        host, instance = self._job.host, server.instance
        on_its_way = any(
            host in (each.source, each.destination)
            for each in migrations.unfinished(self.context, instance.uuid))
        return on_its_way or (
            instance.host not in (None, host) if self._job.undoes
            else instance.host == host)

    def judge(
        self, move: drains.Move, server: evacuate.Server,
    ) -> rules.Verdict:
        instance = server.instance
        if verdict := rules.judge_readiness(
                server, self._job, _is_long_idle(server)):
            return verdict
        if stop.is_leaving_host(instance) or (
                records.TO_RECONNECT in instance.system_metadata):
            return rules.Verdict(
                Action.WAIT, 'Its host has yet to finish some work on it.')
        for host in {instance.host, self._job.host}:
            if reason := self._why_unable(host):
                return rules.Verdict(Action.WAIT, reason)
        return self.method_for(move, server)

    def method_for(
        self, move: drains.Move, server: evacuate.Server,
    ) -> rules.Verdict:
        instance, not_live = server.instance, None
        if move.method == drains.REBOOT:
            not_live = 'Its live migration has failed.'
        elif rules.has_running_guest(instance):
            not_live = migrate.why_not_live(self.context, instance)
        return rules.choose_method(
            instance, self._job.allow_reboot, not_live,
            'an accelerator' if migrate.has_accelerator(self.context, instance)
            else server.unsupported)

    def _why_unable(self, host: str) -> str | None:
        if not any(each.name == host and each.up for each in self._hosts):
            return (f'Host {host} is down. Bring it back, or fence it and '
                    f'mark it forced down.')
        self._finder.ask(self.context, [host])
        if host in self._finder.silent:
            return (f'No answer came from {host}: check that nova-compute '
                    f'runs there, with the current plugin.')
        return None

    def ticket_for(
        self, move: drains.Move, server: evacuate.Server, method: str | None,
    ) -> Ticket:
        ticket = self._tickets[move.server_id] = Ticket(
            **vars(self.ticket(move, server)), method=method)
        return ticket

    def held_by_group(
        self, ticket: placing.Ticket, unit: abc.Sequence[placing.Ticket],
    ) -> rules.Verdict | None:
        """An affinity group stays whole: all of it leaves a host, or none."""
        group = ticket.request.group
        if ticket.move.trashed or not group or (
                group.policy != planner.AFFINITY):
            return None
        live = {member: host for member, (host, trashed)
                in servers.whereabouts(self.context, group.members).items()
                if not trashed}
        here = ticket.server.instance.host
        statuses = {move.server_id: move.status for move in self.open_moves()}
        if set(live.values()) != {here} or any(
                statuses.get(member) == records.MOVING for member in live):
            # Some have gone ahead, and the rest had best follow.
            return None
        staying = sorted(live.keys() - {each.move.server_id for each in unit})
        for member in staying:
            if statuses.get(member) not in records.QUEUED:
                return rules.Verdict(
                    Action.SKIP, f'It stays with server {member} of its '
                    f'affinity group, which this job does not move.')
        return rules.Verdict(
            Action.WAIT, f'It moves with server {staying[0]} of its affinity '
            f'group, which is waiting.') if staying else None

    def reserve(
        self, server_id: str, avoid: planner.Hosts, only: str | None,
    ) -> str | None:
        if self._job.undoes:
            if only not in (None, self._job.host) or self._job.host in avoid:
                return None
            only = self._job.host
        return super().reserve(server_id, avoid, only)

    def likeness(self, ticket: placing.Ticket) -> abc.Hashable | None:
        alike = super().likeness(ticket)
        return alike and (self._job.id, alike)

    def why_it_waits(
        self, ticket: placing.Ticket, unit: abc.Sequence[placing.Ticket],
    ) -> str:
        # The trash waits like any server, as the host is not empty without.
        live = dataclasses.replace(ticket.move, trashed=False)
        reason = super().why_it_waits(
            dataclasses.replace(ticket, move=live), unit)
        return reason.replace('still on a dead host', 'yet to move')

    def _living(
        self, server_ids: abc.Collection[str],
    ) -> dict[str, tuple[str, bool]]:
        """Leave out those that are to move, whose hosts say nothing."""
        found = super()._living(server_ids)
        if self._job.undoes:
            moving = {move.server_id for move in self.open_moves()
                      if move.status in records.OPEN}
            return {server_id: where for server_id, where in found.items()
                    if server_id not in moving}
        closed = {self._job.host, *(
            host.name for host in self._hosts if host.disabled)}
        return {server_id: where for server_id, where in found.items()
                if where[0] not in closed}


def _is_long_idle(server: evacuate.Server) -> bool:
    since = clock.after(-conf.CONF.lifecycle.offload_cast_timeout)
    times: list[ty.Any] = [
        server.instance.updated_at,
        server.migration and server.migration.changed_at]
    return all(clock.normalize(each) <= since for each in times if each)

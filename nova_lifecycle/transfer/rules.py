# SPDX-License-Identifier: Apache-2.0
"""What may be transferred, and what becomes of a security group. Pure."""

from collections import abc
import dataclasses
import typing as ty

from nova.compute import vm_states

from nova_lifecycle import states
from nova_lifecycle.transfer import records

_AT_REST = (vm_states.ACTIVE, vm_states.STOPPED, vm_states.SOFT_DELETED,
            *states.SHELVED_STATES)
_WAY_OUT = {
    vm_states.BUILDING: 'Wait until it is built.',
    vm_states.RESIZED: 'Confirm or revert its resize.',
    vm_states.RESCUED: 'Unrescue it.',
    vm_states.PAUSED: 'Unpause it, so that it can be shut down cleanly.',
    vm_states.SUSPENDED: 'Resume it, so that it can be shut down cleanly.',
    vm_states.ERROR: 'Stop it or reboot it.',
}
_RULE_FIELDS = (
    'direction', 'ethertype', 'protocol', 'port_range_min', 'port_range_max',
    'remote_ip_prefix', 'remote_group_id', 'remote_address_group_id')

Rule: ty.TypeAlias = dict[str, ty.Any]


@dataclasses.dataclass(frozen=True)
class Server:
    vm_state: str
    task_state: str | None = None
    #: None if it is on no host.
    host: states.HostState | None = states.HostState.UP
    purge_begun: bool = False


def why_busy(server: Server) -> str | None:
    """Name what ends by itself."""
    if server.task_state:
        return f'Its task state is {server.task_state}.'
    if server.vm_state == vm_states.SHELVED_OFFLOADED and server.host:
        return 'Its host has yet to let go of it.'
    return None


def why_not(server: Server, leaves_project: bool) -> str | None:
    """Say why a server cannot be transferred in its present state."""
    state = server.vm_state
    if server.purge_begun or state == vm_states.DELETED:
        return 'It is being deleted for good.'
    if busy := why_busy(server):
        return f'{busy} Try again when that has ended.'
    stays_as_it_is = not leaves_project or not server.host
    if state not in _AT_REST and not (stays_as_it_is and state in (
            vm_states.PAUSED, vm_states.SUSPENDED, vm_states.ERROR)):
        return f'It is {state}. {_WAY_OUT.get(state, "")}'.strip()
    if stays_as_it_is or server.host is states.HostState.UP:
        return None
    if server.host is states.HostState.SILENT:
        return ('Its host is not answering, and may still run it. Try again '
                'once the host is back, or evacuated.')
    if state == vm_states.ACTIVE:
        return 'Its host is down, so it cannot be stopped. Evacuate it first.'
    return None


def shortages(
    needs: abc.Mapping[str, int], room: abc.Mapping[str, int],
) -> list[str]:
    """:param room: what is left of each quota that has a limit."""
    return [
        f'The quota of {name} has room for {max(room[name], 0)}, and '
        f'{amount} would be needed. Raise it.'
        for name, amount in sorted(needs.items())
        if amount and room.get(name, amount) < amount]


def rules_of(group: records.Json) -> list[Rule]:
    return [{name: each[name] for name in (*_RULE_FIELDS, 'description')
             if each.get(name) not in (None, '')}
            for each in group['security_group_rules']]


def translated(rule: Rule, copies: abc.Mapping[str, str]) -> Rule:
    """Have a rule that names a copied group name its copy."""
    remote = copies.get(rule.get('remote_group_id', ''))
    return {**rule, 'remote_group_id': remote} if remote else rule


def meaning(rule: Rule) -> tuple[str, ...]:
    """Return what two rules share if Neutron takes them for the same."""
    anywhere = rule.get('remote_ip_prefix') in ('0.0.0.0/0', '::/0')
    return tuple(
        'None' if name == 'remote_ip_prefix' and anywhere
        else str(rule.get(name)) for name in _RULE_FIELDS)


def reusable(
    wanted: abc.Mapping[str, list[Rule]],
    earlier: abc.Mapping[str, records.Json],
) -> dict[str, str]:
    """Pick the earlier copies that still say what their originals say.

    :param wanted: by original, the rules that a copy is to have.
    :param earlier: by original, a copy of it.
    """
    copies = {id: group['id'] for id, group in earlier.items()}
    while changed := [
        id for id in copies
        if {meaning(translated(rule, copies)) for rule in wanted[id]} !=
        set(map(meaning, rules_of(earlier[id])))
    ]:
        for id in changed:
            del copies[id]
    return copies


def together(ties: abc.Mapping[str, abc.Set[str]]) -> list[list[str]]:
    """Split servers into sets that share nothing with each other.

    :param ties: by server, the ids of its volumes and of its group.
    """
    sets: list[tuple[list[str], set[str]]] = []
    for server_id, own in ties.items():
        tied = [each for each in sets if each[1] & own]
        sets = [each for each in sets if not each[1] & own]
        sets.append((
            [*(id for ids, _shared in tied for id in ids), server_id],
            set(own).union(*(shared for _ids, shared in tied))))
    return [ids for ids, _shared in sets]

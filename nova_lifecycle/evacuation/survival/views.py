# SPDX-License-Identifier: Apache-2.0
"""A host's entry in the reply."""

from collections import abc
import math
import typing as ty

from nova.compute import vm_states

from nova_lifecycle.adapters.nova import census
from nova_lifecycle.adapters import providers
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation import rules as job_rules
from nova_lifecycle.evacuation.survival import reasons

Host: ty.TypeAlias = dict[str, ty.Any]

_CLASSES = {'vcpus': ('VCPU', 'PCPU'), 'memory_mb': ('MEMORY_MB',),
            'disk_gb': ('DISK_GB',)}
_OFF = (vm_states.STOPPED, vm_states.SUSPENDED, vm_states.SHELVED)


def _server(
    server: census.Server, reason: reasons.Reason,
) -> dict[str, ty.Any]:
    return {'id': server.uuid, 'name': server.display_name,
            'project_id': server.project_id, 'cause': reason.cause,
            'reason': reason.text}


def played(
    host: str, cell: types.Cell,
    found: abc.Mapping[census.Server, reasons.Reason],
    servers: abc.Sequence[census.Server],
) -> Host:
    at_risk, left = [], []
    for server in filter(found.__contains__, servers):
        reason = found[server]
        if job_rules.stays_in_trash(server):
            left.append(_server(server, reasons.Reason(
                reasons.TRASH, f'It is in the trash. {reason.text}')))
        elif reason.cause == reasons.MANUAL:
            left.append(_server(server, reason))
        else:
            at_risk.append(_server(server, reason))
    causes = {each['cause'] for each in at_risk}
    return {
        'host': host,
        'cell': cell.name or cell.uuid,
        'survivable': not at_risk,
        'verdict': (
            reasons.AT_RISK if causes - {reasons.UNKNOWN} else
            reasons.UNKNOWN if causes else reasons.SURVIVABLE),
        'reason': None,
        'servers': sum(not job_rules.stays_in_trash(each) for each in servers),
        'at_risk': at_risk,
        'left': left,
        'capacity': None,
    }


def unknown(
    host: str, cell: types.Cell, why: str,
    servers: abc.Sequence[census.Server] | None = None,
) -> Host:
    view = played(host, cell, {}, servers or ())
    view.update(survivable=False, verdict=reasons.UNKNOWN, reason=why)
    if servers is None:
        view['servers'] = None
    return view


def capacity(
    tree: providers.Tree, servers: abc.Iterable[census.Server],
) -> dict[str, dict[str, int]]:
    """Split a host's room by who holds it."""
    found = {name: dict.fromkeys(('live', 'stopped', 'trashed'), 0)
             for name in _CLASSES}
    for server in servers:
        holder = ('trashed' if job_rules.stays_in_trash(server) else
                  'stopped' if server.vm_state in _OFF else 'live')
        swap_mb = server.request.demand.swap_mb if server.request else 0
        found['vcpus'][holder] += server.vcpus or 0
        found['memory_mb'][holder] += server.memory_mb or 0
        found['disk_gb'][holder] += (
            (server.root_gb or 0) * ('root' in server.own_disks) +
            (server.ephemeral_gb or 0) + math.ceil(swap_mb / 1024))
    for name, classes in _CLASSES.items():
        total, free = (sum(amounts.get(each, 0) for each in classes)
                       for amounts in (tree.root.total, tree.root.free))
        found[name].update(
            other=total - free - sum(found[name].values()), total=total,
            free=free)
    return found

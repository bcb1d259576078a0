# SPDX-License-Identifier: Apache-2.0
"""Start one job for each outage of a fenced host, unless the brake is on."""

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.evacuation import jobs
from nova_lifecycle.evacuation import notices
from nova_lifecycle.evacuation import notifications
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import rules
from nova_lifecycle.evacuation import store
from nova_lifecycle import exceptions

LOG = logging.getLogger(__name__)

_Survey = tuple[list[hosts.Host], set[str]]


def _survey(context: types.Context) -> _Survey:
    """Return a cell's hosts in service, and those down that have servers."""
    known = hosts.in_cell(context)
    down = [host.name for host in known if not host.up]
    loaded = hosts.having_servers(context, down) if down else set()
    return [host for host in known
            if host.up or not host.disabled or host.name in loaded], loaded


def look(context: types.Context) -> None:
    options = conf.CONF.lifecycle
    outages = {outage.host: outage for outage in store.outages(context)}
    if not outages and not options.evacuation_automatic:
        return
    surveys, _unavailable = cells.gather(context, _survey)
    known = [host for found, _loaded in surveys.values() for host in found]
    fenced = {host.name for host in known if host.forced_down}
    needy = {
        name: cell_id for cell_id, (_hosts, loaded) in surveys.items()
        for name in sorted(loaded & fenced) if options.evacuation_automatic}
    if over := [
        name for name, outage in outages.items()
        if outage.cell_id in surveys and (
            name not in (needy if outage.held_because else fenced) or
            (name in needy and not outage.held_because and
             _has_been_back(context, name)))
    ]:
        store.forget_outages(context, over)
        outages = {name: outages[name] for name in outages.keys() - over}
    held_because = rules.brake(
        sum(not host.up for host in known), len(known),
        options.evacuation_automatic_max_down_percent)
    for name, cell_id in needy.items():
        if name in outages and (
                held_because or not outages[name].held_because):
            continue
        if held_because is None:
            _start(context, name)
        elif store.hold(context, store.Outage(name, cell_id, held_because)):
            LOG.error('Host %s is not being evacuated: %s', name, held_because)
            notifications.about_brake(context, name, held_because)
            notices.held(context, name)


def _has_been_back(context: types.Context, host: str) -> bool:
    """A host that was up between two looks shows it by its new servers."""
    for job, moves in jobs.with_moves(
        context, store.page(context, {'host': host}, 1),
    ):
        cell, _host = hosts.find(context, host)
        return job.status not in records.ACTIVE and bool(
            set(servers.ids_on(cell, host)).difference(
                move.server_id for move in moves
                if move.status != records.MOVED))
    return False


def _start(context: types.Context, host: str) -> None:
    try:
        jobs.create(context, jobs.Wanted(host, automatic=True))
    except exceptions.LifecycleError as error:
        # Another conductor was first, or the host has come back.
        LOG.info('No automatic job for host %s: %s', host, error)
    else:
        jobs.wake_conductors(context)

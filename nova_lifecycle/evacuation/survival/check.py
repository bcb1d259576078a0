# SPDX-License-Identifier: Apache-2.0
"""The check itself, which nova-scheduler runs. It changes nothing."""

import collections
from collections import abc
from concurrent import futures
import time
import typing as ty

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import census
from nova_lifecycle.adapters.nova import eligibility
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation.survival import disks
from nova_lifecycle.evacuation.survival import losses
from nova_lifecycle.evacuation.survival import reasons
from nova_lifecycle.evacuation.survival import views
from nova_lifecycle import exceptions

LOG = logging.getLogger(__name__)

#: Seconds for which losses are played. The hosts after that are unknown.
PATIENCE = 30


class _Count(ty.NamedTuple):
    nodes: list[eligibility.Node]
    servers: list[census.Server]
    reach: futures.Future[disks.Map]


def _count(cell: types.Context) -> _Count:
    nodes = eligibility.nodes_in_cell(cell)
    servers = census.read(cell, losses.KEYS)
    # The hosts answer while we read on. A silent one must not make the cell
    # look away, so they are not awaited here.
    pool = futures.ThreadPoolExecutor(1)
    reach = pool.submit(
        disks.Map, cell, [node.host for node in nodes if node.up], servers)
    pool.shutdown(wait=False)
    census.add_requests(cell, servers)
    return _Count(nodes, servers, reach)


class Check:
    """Reads the cloud once, or the cell of one host."""

    def __init__(
        self, context: types.Context, service: types.Service,
        host: str | None = None,
    ) -> None:
        context = context.elevated()
        self._mapped = census.mapped_hosts(context)
        self._cells = ([self._mapped[host]] if host
                       else cells.list_cells(context))
        self._counts, _silent = cells.gather(context, _count, self._cells)
        self._priorities = census.flavor_priorities(context)
        self._scheduler = eligibility.Scheduler(context, service)
        self._played = 0.0
        self._has_placement = False
        #: Why nothing can be said of any host.
        self._trouble: str | None = None
        if strange := self._scheduler.strange_filters:
            self._trouble = reasons.strange_filters(strange)
        try:
            self._scheduler.read_placement(
                node for each in self._counts.values() for node in each.nodes)
            self._has_placement = True
        except exceptions.Unavailable as error:
            self._note(error)

    def _note(self, error: exceptions.Unavailable) -> None:
        LOG.warning('%s %s', error, error.__cause__ or '')
        self._trouble = str(error)

    def hosts(
        self, only: str | None = None, draining: str | None = None,
    ) -> list[views.Host]:
        found = [view for cell in self._cells
                 for view in self._in_cell(cell, only, draining)]
        return sorted(found, key=lambda view: view['host'])

    def _in_cell(
        self, cell: types.Cell, only: str | None, draining: str | None,
    ) -> abc.Iterator[views.Host]:
        if cell.uuid not in self._counts:
            yield from (
                views.unknown(host, cell, reasons.CELL_AWAY)
                for host, home in self._mapped.items()
                if home.uuid == cell.uuid and only in (None, host))
            return
        nodes, servers, reach = self._counts[cell.uuid]
        on_host: dict[str | None, list[census.Server]] = (
            collections.defaultdict(list))
        for server in servers:
            on_host[server.host].append(server)
        play = None if self._trouble else losses.Cell(
            self._scheduler, nodes, servers, reach.result(), self._priorities,
            draining)
        for node in nodes:
            if only in (None, node.host) and node.host != draining:
                own = on_host[node.host] + on_host[draining]
                tree = (self._scheduler.tree_of(node) if self._has_placement
                        else None)
                found = self._lose(play, node, own)
                yield {
                    **(views.unknown(node.host, cell, found, own)
                       if isinstance(found, str)
                       else views.played(node.host, cell, found, own)),
                    'capacity': tree and views.capacity(tree, own)}

    def _lose(
        self, play: losses.Cell | None, node: eligibility.Node,
        servers: abc.Sequence[census.Server],
    ) -> losses.Findings | str:
        """Return a reason, if the loss cannot be played."""
        if self._trouble or play is None:
            return self._trouble or ''
        if not servers:
            return {}
        if node.record is None:
            return reasons.NOT_ONE_NODE
        if self._played > PATIENCE:
            return reasons.OUT_OF_TIME
        began = time.monotonic()
        try:
            return play.lose(node.host)
        except exceptions.Unavailable as error:
            self._note(error)
            return str(error)
        except Exception:
            # A filter can choke on one tenant's image.
            LOG.exception('Could not play the loss of host %s', node.host)
            return reasons.FAILED
        finally:
            self._played += time.monotonic() - began

    def warning_for_drain(self, host: str) -> str | None:
        before = {each['host']: each for each in self.hosts()}
        after = self.hosts(draining=host)
        if ended := [
            each['host'] for each in after if not each['reason'] and
            before[each['host']]['survivable'] and not each['survivable']
        ]:
            return reasons.margin_ends(host, ended)
        why = next(filter(None, (
            each['reason'] or next((
                server['reason'] for server in each['at_risk']
                if each['verdict'] == reasons.UNKNOWN), None)
            for each in after)), None)
        return why and reasons.margin_unknown(host, why)

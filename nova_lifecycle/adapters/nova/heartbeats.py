# SPDX-License-Identifier: Apache-2.0
"""The compute services' heartbeats and addresses, and the forced-down mark."""

from collections import abc
import datetime
import typing as ty

from nova.db.main import models
from nova import objects
from oslo_log import log as logging
import sqlalchemy as sa

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import clock

LOG = logging.getLogger(__name__)

_SERVICES = models.Service.__table__
_NODES = models.ComputeNode.__table__
_COMPUTES = sa.and_(
    _SERVICES.c.deleted == 0, _SERVICES.c.binary == 'nova-compute')


class Pulse(ty.NamedTuple):
    name: str
    heartbeat: datetime.datetime
    #: How many heartbeats it has ever sent.
    beats: int
    #: The last write to its service, by a heartbeat or by anyone else.
    changed_at: datetime.datetime
    forced_down: bool
    disabled: bool
    #: Disabled, and with no server at all.
    drained: bool


@rows.reader
def in_cell(context: types.Context) -> dict[str, Pulse]:
    """Return the cell's hosts by name, in one query."""
    service, server = _SERVICES.c, rows.INSTANCES.c
    empty = ~sa.exists().where(
        server.host == service.host, server.deleted + 0 == 0)
    return {
        row.host: Pulse(
            row.host, clock.normalize(row.last_seen_up or row.created_at),
            row.report_count,
            clock.normalize(row.updated_at or row.created_at),
            bool(row.forced_down), bool(row.disabled), bool(row.drained))
        for row in context.session.execute(sa.select(
            service.host, service.last_seen_up, service.created_at,
            service.updated_at, service.report_count, service.forced_down,
            service.disabled,
            sa.case((service.disabled, empty), else_=False).label('drained'),
        ).where(_COMPUTES))}


@rows.reader
def addresses(
    context: types.Context, names: abc.Collection[str],
) -> dict[str, str]:
    """Return each host's ``my_ip``."""
    node = _NODES.c
    return {host: str(address) for host, address in context.session.execute(
        sa.select(node.host, node.host_ip).where(
            node.deleted == 0, node.host.in_(names))) if address}


def answers_ping(context: types.Context, host: str, timeout: int) -> bool:
    """Use Nova's own ping, which a host without the plugin answers too."""
    try:
        rpc.compute(context, host, namespace='baseapi', timeout=timeout).call(
            context, 'ping', arg=None)
    except Exception as error:
        LOG.debug('Host %s did not answer a ping: %s', host, error)
        return False
    return True


@rows.writer
def force_down(context: types.Context, host: Pulse) -> bool:
    """Mark a host, unless it has sent a heartbeat since it was read."""
    if not context.session.execute(sa.update(_SERVICES).where(
        _COMPUTES, _SERVICES.c.host == host.name,
        _SERVICES.c.report_count == host.beats,
    ).values(forced_down=True)).rowcount:
        return False
    # Again through the object, which sends Nova's own notification.
    service = objects.Service.get_by_compute_host(context, host.name)
    service.forced_down = True
    service.save()
    return True

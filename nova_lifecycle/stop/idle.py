# SPDX-License-Identifier: Apache-2.0
"""Offload servers that have long been stopped, a few at a time."""

from collections import abc
import datetime
import functools
import random
import threading

from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.stop import offload
from nova_lifecycle.stop import queries
from nova_lifecycle.stop import report
from nova_lifecycle.stop import store

LOG = logging.getLogger(__name__)

TURN = 'idle-offload'


def offload_batch(context: types.Context, stopping: threading.Event) -> None:
    options = conf.CONF.lifecycle
    if not options.idle_offload_after or not store.take_turn(
            context, TURN, clock.now(),
            clock.after(options.idle_offload_interval)):
        return
    since = clock.after(-options.idle_offload_after)
    left = options.idle_offload_batch_size
    everywhere = cells.list_cells(context)
    # So that one cell's backlog does not hold up the others.
    random.shuffle(everywhere)
    for cell in everywhere:
        try:
            for _offloaded in _offload_each(
                    cells.target(context, cell), since, stopping):
                left -= 1
                if not left:
                    return
        except Exception:
            LOG.exception('Could not offload in cell %s', cell.uuid)


def _offload_each(
    context: types.Context,
    since: datetime.datetime,
    stopping: threading.Event,
) -> abc.Iterator[str]:
    busy_hosts = queries.hosts_shelving(context)
    for server in report.walk(
            context, functools.partial(queries.idle, context, since)):
        if stopping.is_set():
            return
        host = server.instance.host
        if (not server.blockers and host not in busy_hosts and
                _offload(context, server.instance.uuid, since)):
            busy_hosts.add(host)
            yield server.instance.uuid


def _offload(
    context: types.Context, uuid: str, since: datetime.datetime,
) -> bool:
    context = contexts.renewed(context)
    # Read again: its owner may have used it since its page was loaded.
    for server in report.describe(context, [uuid]):
        instance = server.instance
        if (server.blockers or instance.vm_state != vm_states.STOPPED or
                clock.normalize(instance.updated_at) > since):
            return False
        try:
            cinder.check_volumes(context, server.has.volume_ids)
            LOG.info('Offloading an idle server', instance=instance)
            offload.offload(context, instance, 'idle', server.has)
        except Exception as error:
            LOG.warning('Could not offload an idle server: %r', error,
                        instance=instance)
            return False
        return True
    return False

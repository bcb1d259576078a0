# SPDX-License-Identifier: Apache-2.0
"""Offload servers that have long been stopped, a few at a time."""

import functools

from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.stop import offload
from nova_lifecycle.stop import queries
from nova_lifecycle.stop import report
from nova_lifecycle.stop import rules

LOG = logging.getLogger(__name__)


def offload_batch(context: types.Context) -> None:
    options = conf.CONF.lifecycle
    since = clock.after(-options.idle_offload_after) if (
        options.idle_offload_after) else None
    begun: list[str] = []

    def in_cell(cell: types.Context) -> None:
        busy_hosts = queries.hosts_shelving(cell)
        for server in report.walk(
                cell, functools.partial(queries.idle, cell, since)):
            if (len(begun) >= options.idle_offload_batch_size or
                    not runtime.may_go_on()):
                return
            host = server.instance.host
            if (_is_due(server) and host not in busy_hosts and
                    _offload(cell, server.instance.uuid)):
                busy_hosts.add(host)
                begun.append(server.instance.uuid)

    runtime.for_each_cell(context, in_cell)


def _is_due(server: report.Stopped) -> bool:
    instance = server.instance
    seconds = rules.idle_seconds(
        instance.flavor.extra_specs, conf.CONF.lifecycle.idle_offload_after)
    return bool(
        seconds and not server.blockers and
        instance.vm_state == vm_states.STOPPED and
        clock.normalize(instance.updated_at) <= clock.after(-seconds))


def _offload(context: types.Context, uuid: str) -> bool:
    context = contexts.renewed(context)
    # Read again: its owner may have used it since its page was loaded.
    for server in report.describe(context, [uuid]):
        instance = server.instance
        if not _is_due(server):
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

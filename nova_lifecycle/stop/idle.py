# SPDX-License-Identifier: Apache-2.0
"""Offload servers that have long been stopped, a few at a time."""

import datetime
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

LOG = logging.getLogger(__name__)


def offload_batch(context: types.Context) -> None:
    options = conf.CONF.lifecycle
    since = clock.after(-options.idle_offload_after)
    begun: list[str] = []

    def in_cell(cell: types.Context) -> None:
        busy_hosts = queries.hosts_shelving(cell)
        for server in report.walk(
                cell, functools.partial(queries.idle, cell, since)):
            if (len(begun) >= options.idle_offload_batch_size or
                    not runtime.may_go_on()):
                return
            host = server.instance.host
            if (not server.blockers and host not in busy_hosts and
                    _offload(cell, server.instance.uuid, since)):
                busy_hosts.add(host)
                begun.append(server.instance.uuid)

    runtime.for_each_cell(context, in_cell)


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

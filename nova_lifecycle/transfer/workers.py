# SPDX-License-Identifier: Apache-2.0
"""Conductors take transfers to their end, whatever was lost on the way."""

from collections import abc

from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.runtime import metrics
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.transfer import job
from nova_lifecycle.transfer import roles
from nova_lifecycle.transfer import store

#: Seconds for which one that has ended can be shown.
KEPT_FOR = 90 * 86400


class Transfers(runtime.Worker):
    """Every conductor runs it, and they share the transfers."""

    interval_option = 'transfer_poll_interval'

    def run(self, context: types.Context) -> None:
        runtime.for_each(
            [each.id for each in reversed(store.under_way(context))],
            job.advance)
        roles.give_up_leftovers(context)
        store.forget_ended(context, clock.after(-KEPT_FOR))


class ConductorEndpoint:

    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        pass

    def advance_transfer(
        self, context: types.Context, transfer_id: str,
    ) -> None:
        job.advance(transfer_id)


def _read(context: types.Context) -> abc.Iterator[metrics.Sample]:
    found = store.under_way(context)
    limit = clock.after(-conf.CONF.lifecycle.transfer_timeout)
    yield 'transfers', len(found), {}
    yield 'transfers_overdue', sum(
        each.created_at <= limit for each in found), {}


GAUGES = metrics.Gauges({
    'transfers': 'Transfers that are under way.',
    'transfers_overdue': 'Those of them that are past transfer_timeout.',
}, in_cloud=_read)

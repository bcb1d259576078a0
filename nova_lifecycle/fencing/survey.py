# SPDX-License-Identifier: Apache-2.0
"""Reads a cell's heartbeats, with the options by which they are judged."""

import datetime

from nova_lifecycle.adapters.nova import heartbeats
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.fencing import rules


def limits() -> rules.Limits:
    options, interval = conf.CONF.lifecycle, conf.CONF.report_interval
    return rules.Limits(
        datetime.timedelta(seconds=interval),
        datetime.timedelta(
            seconds=max(options.fence_suspect_after or 0, 2 * interval)),
        datetime.timedelta(seconds=options.fence_settle_time),
        options.fence_max_silent_hosts, options.fence_max_silent_percent)


def of_cell(context: types.Context) -> rules.Cell:
    # The time first, or a slow query would make every host look silent.
    now = clock.now()
    return rules.Cell(heartbeats.in_cell(context), now, limits())

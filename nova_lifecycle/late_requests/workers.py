# SPDX-License-Identifier: Apache-2.0
"""What a conductor does about requests that were lost or dropped."""

import functools

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import resizes
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.runtime import workers as runtime


class AbandonedResizes(runtime.Worker):
    """After an os-resetState, Nova holds room on both hosts for good."""

    interval_option = 'offload_poll_interval'
    exclusive = 'abandoned-resizes'

    def run(self, context: types.Context) -> None:
        since = clock.after(-conf.CONF.lifecycle.offload_cast_timeout)
        runtime.for_each(cells.each(context), lambda cell: runtime.for_each(
            resizes.abandoned(cell, since),
            functools.partial(resizes.close_if_idle, cell)))

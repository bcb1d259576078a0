# SPDX-License-Identifier: Apache-2.0
"""What a conductor does about requests that were lost or dropped."""

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import resizes
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.runtime import workers as runtime

LOG = logging.getLogger(__name__)


class AbandonedResizes(runtime.Worker):
    """After an os-resetState, Nova holds room on both hosts for good."""

    binary = runtime.CONDUCTOR

    @property
    def interval(self) -> float:
        return conf.CONF.lifecycle.offload_poll_interval

    def run(self, context: types.Context) -> None:
        cells.for_each(context, self._close_all)

    def _close_all(self, context: types.Context) -> None:
        since = clock.after(-conf.CONF.lifecycle.offload_cast_timeout)
        for migration_id in resizes.abandoned(context, since):
            try:
                resizes.close(context, migration_id)
            except Exception:
                LOG.exception('Could not close migration %s', migration_id)


WORKERS: list[type[runtime.Worker]] = [AbandonedResizes]


ENDPOINTS: list[type[runtime.Endpoint]] = []


SYSTEM_METADATA_KEYS: list[str] = []

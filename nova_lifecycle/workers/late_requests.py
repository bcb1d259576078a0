# SPDX-License-Identifier: Apache-2.0
"""What a conductor does about requests that were lost or dropped."""

from oslo_log import log as logging

from nova_lifecycle.adapters import cells
from nova_lifecycle.adapters import migrations
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.workers import base

LOG = logging.getLogger(__name__)


class AbandonedResizes(base.Worker):
    """After an os-resetState, Nova holds room on both hosts for good."""

    binary = base.CONDUCTOR

    @property
    def interval(self) -> float:
        return conf.CONF.lifecycle.offload_poll_interval

    def run(self, context: types.Context) -> None:
        cells.for_each(context, self._close_all)

    def _close_all(self, context: types.Context) -> None:
        since = clock.after(-conf.CONF.lifecycle.offload_cast_timeout)
        for migration_id in migrations.abandoned(context, since):
            try:
                migrations.close(context, migration_id)
            except Exception:
                LOG.exception('Could not close migration %s', migration_id)


WORKERS: list[type[base.Worker]] = [AbandonedResizes]
ENDPOINTS: list[type[base.Endpoint]] = []
SYSTEM_METADATA_KEYS: list[str] = []

# SPDX-License-Identifier: Apache-2.0
"""Call an endpoint of ours in nova-scheduler."""

import typing as ty

from nova import rpc as nova_rpc
from nova.scheduler import rpcapi
from oslo_log import log as logging
import oslo_messaging as messaging

from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions

LOG = logging.getLogger(__name__)

BINARY = 'nova-scheduler'


def call(context: types.Context, method: str, **args: object) -> ty.Any:
    """Wait for as long as a scheduler shows that it is at work."""
    client = nova_rpc.get_client(messaging.Target(
        topic=rpcapi.RPC_TOPIC, namespace=rpc.NAMESPACE, version=rpc.VERSION))
    try:
        return client.prepare(
            call_monitor_timeout=conf.CONF.rpc_response_timeout,
            timeout=conf.CONF.long_rpc_timeout).call(context, method, **args)
    except Exception as error:
        LOG.warning('No scheduler answered %s: %s', method, error)
        raise exceptions.Unavailable('No scheduler has answered.') from error

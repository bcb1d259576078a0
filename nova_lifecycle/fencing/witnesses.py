# SPDX-License-Identifier: Apache-2.0
"""Listens for a sign of life from a host, in every way that there is."""

from collections import abc
from concurrent import futures
import typing as ty

from oslo_log import log as logging

from nova_lifecycle.adapters.nova import heartbeats
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.fencing import devices
from nova_lifecycle.fencing import probes
from nova_lifecycle.fencing import rules

LOG = logging.getLogger(__name__)


def longest() -> int:
    """Return the most seconds that :func:`listen` takes."""
    return 3 * conf.CONF.lifecycle.fence_probe_timeout + 2


def addresses(
    context: types.Context, listed: devices.File, names: abc.Collection[str],
) -> dict[str, list[probes.Address]]:
    """Return where hosts of the context's cell are probed."""
    port = conf.CONF.lifecycle.fence_probe_port
    own = heartbeats.addresses(context, names)
    found = {}
    for name in names:
        entry = listed.hosts.get(name)
        found[name] = [
            probes.Address(ip, given or port) for ip, given in (
                (entry and entry.addresses) or
                ([(own[name], None)] if name in own else []))]
    return found


def listen(
    context: types.Context, listed: devices.File, host: str, peers: list[str],
) -> rules.Testimony:
    """Probe from here first. Then ask the peers, and ping the host."""
    seconds = conf.CONF.lifecycle.fence_probe_timeout
    where = addresses(context, listed, [host, *peers])

    def probe(peer: str | None) -> rules.Probe:
        controls = [address for other in peers if other != peer
                    for address in where[other]]
        targets = [*where[host], *controls]
        found = (
            rpc.compute(context, peer, timeout=2 * seconds).call(
                context, 'probe_addresses', seconds=seconds,
                addresses=[list(address) for address in targets])
            if peer else probes.answering(targets, seconds))
        heard = [name for name in map(str, where[host]) if name in found]
        return rules.Probe(
            peer, heard[0] if heard else None,
            bool(where[host]) and any(str(each) in found for each in controls))

    try:
        mine = probe(None)
    except OSError as error:
        LOG.warning('This conductor could not probe %s: %s', host, error)
        mine = rules.Probe(None, None, proven=False)
    if mine.heard:
        return rules.Testimony((mine,))
    # Not as a context manager: a call can hang while the queue is away.
    pool = futures.ThreadPoolExecutor(len(peers) + 1)
    ping = pool.submit(heartbeats.answers_ping, context, host, seconds)
    asked = {peer: pool.submit(probe, peer) for peer in peers}
    pool.shutdown(wait=False)
    calls: list[futures.Future[ty.Any]] = [ping, *asked.values()]
    futures.wait(calls, 2 * seconds + 1)
    answers = [mine]
    for peer, answer in asked.items():
        try:
            answers.append(answer.result(0))
        except Exception as error:
            LOG.warning('Host %s did not probe %s: %r', peer, host, error)
    return rules.Testimony(
        tuple(answers), ping.done() and ping.result(), len(peers))

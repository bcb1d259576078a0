# SPDX-License-Identifier: Apache-2.0
"""Options of fencing. The conductors read them."""

from oslo_config import cfg

from nova_lifecycle.conf import bounds

_HOUR = 3600

OPTS: list[cfg.Opt] = [
    cfg.BoolOpt(
        'fence_automatic',
        default=False,
        help="""
Whether the conductors watch the compute hosts, and fence those that have died
or are cut off. It needs ``fence_devices_file``. Turn on
``evacuation_automatic`` too, to have their servers moved.
"""),
    cfg.StrOpt(
        'fence_devices_file',
        help="""
The YAML file that lists each host's fence devices. It holds their passwords,
so give it to the conductors alone. It is read at each use.
"""),
    cfg.IntOpt(
        'fence_poll_interval',
        default=2,
        min=1,
        max=_HOUR,
        help="""
Seconds between looks at the hosts' heartbeats, and for requests to fence.
"""),
    cfg.IntOpt(
        'fence_suspect_after',
        min=1,
        max=24 * _HOUR,
        help="""
Seconds without a heartbeat that make a host suspect. The default, and the
least that counts, is twice ``[DEFAULT] report_interval``. The API reads this
too.
"""),
    cfg.PortOpt(
        'fence_probe_port',
        default=22,
        min=1,
        help="""
The TCP port that is probed on a suspect host's ``my_ip``. Nothing need listen
there, as a refusal is a sign of life too, but no firewall may drop it.
"""),
    cfg.IntOpt(
        'fence_probe_timeout',
        default=4,
        min=1,
        max=60,
        help="""
Seconds that a suspect host has to answer a probe, or a ping by RPC.
"""),
    cfg.IntOpt(
        'fence_agent_timeout',
        default=30,
        min=1,
        max=_HOUR,
        help="""
Seconds that one run of a fence agent may take. Another conductor takes over a
fence ten seconds later than this after its own has died.
"""),
    cfg.IntOpt(
        'fence_max_silent_hosts',
        default=3,
        min=1,
        max=bounds.COUNT,
        help="""
The brake: no host is fenced automatically while more than this many hosts of
its cell are silent. Hosts that are drained or forced down are not counted.
"""),
    cfg.IntOpt(
        'fence_max_silent_percent',
        default=34,
        min=0,
        max=100,
        help="""
The brake also holds while more than this share of the cell's hosts is silent,
unless that is a single host.
"""),
    cfg.IntOpt(
        'fence_settle_time',
        default=300,
        min=0,
        max=24 * _HOUR,
        help="""
Seconds that a silent host is given to boot: after the brake has let go, and
after someone has enabled it or cleared its forced-down mark.
"""),
]

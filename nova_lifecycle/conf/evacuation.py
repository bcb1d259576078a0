# SPDX-License-Identifier: Apache-2.0
"""Options of host evacuation jobs."""

from oslo_config import cfg

from nova_lifecycle.conf import bounds

OPTS: list[cfg.Opt] = [
    cfg.IntOpt(
        'evacuation_poll_interval',
        default=10,
        min=1,
        max=bounds.WAIT,
        help="""
Seconds between a conductor's looks for room for waiting servers, for jobs that
have lost their conductor, and for hosts to recover by itself. A new job, and
the end of a move, are acted on at once.
"""),
    cfg.IntOpt(
        'evacuation_moves_per_job',
        default=64,
        min=1,
        max=bounds.COUNT,
        help="""
How many servers of one job may be moving at once.
"""),
    cfg.IntOpt(
        'evacuation_moves_per_destination',
        default=16,
        min=1,
        max=bounds.COUNT,
        help="""
How many servers may be moving to one host at once, over all jobs.
"""),
    cfg.IntOpt(
        'evacuation_max_attempts',
        default=5,
        min=1,
        max=bounds.COUNT,
        help="""
How many failed moves make a server ``failed``. Finding no room is not one.
"""),
    cfg.IntOpt(
        'evacuation_retry_delay',
        default=15,
        min=0,
        max=3600,
        help="""
Seconds after a server's second failed move before it goes back to a host that
has failed it. The delay doubles with each further failure, up to an hour. A
host that has not been tried is used at once.
"""),
    cfg.IntOpt(
        'evacuation_start_timeout',
        default=120,
        min=1,
        max=bounds.AHEAD,
        help="""
Seconds that a destination has to begin a move. After that the move is taken
back, and counts as failed.
"""),
    cfg.IntOpt(
        'evacuation_ask_timeout',
        default=10,
        min=1,
        max=bounds.WAIT,
        help="""
Seconds that a host has to say which servers' disks it can see. One that does
not answer is not used.
"""),
    cfg.IntOpt(
        'evacuation_lease_time',
        default=30,
        min=3,
        max=bounds.WAIT * 3,  # It is renewed three times in each.
        help="""
Seconds after a conductor dies before another takes over its jobs. The clocks
of the conductors must agree to well within this.
"""),
    cfg.IntOpt(
        'evacuation_job_retention',
        default=30 * 86400,
        min=0,
        max=3650 * 86400,
        help="""
Seconds that a job stays listed after it has ended. 0 keeps jobs for ever.
"""),
    cfg.BoolOpt(
        'evacuation_automatic',
        default=False,
        help="""
Whether a job starts by itself when a host with servers is marked forced down.
Such a job never accepts the loss of a disk. Turn this on only if every tool
and person that marks a host forced down has fenced it first.
"""),
    cfg.IntOpt(
        'evacuation_automatic_max_down_percent',
        default=34,
        min=0,
        max=100,
        help="""
The brake: no job starts by itself while more than this share of the compute
hosts is down, forced or not. A single dead host is always recovered. Hosts
that are down, disabled and empty are not counted.
"""),
]

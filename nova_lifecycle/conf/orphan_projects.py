# SPDX-License-Identifier: Apache-2.0
"""Options of deleted projects."""

from oslo_config import cfg

from nova_lifecycle.conf import bounds

OPTS: list[cfg.Opt] = [
    cfg.IntOpt(
        'orphan_page_length',
        default=500,
        min=1,
        max=10000,
        help="""
How many resources a scan asks another service for at once. Lower it if a page
takes longer than ``orphan_request_timeout``.
"""),
    cfg.IntOpt(
        'orphan_refusal_timeout',
        default=600,
        min=0,
        max=bounds.BEHIND,
        help="""
Seconds for which the purge of a project tries again to delete what a service
refuses to. Then that resource stays, with the service's reason. A service that
does not answer is waited for without end.
"""),
    cfg.ListOpt(
        'orphan_skipped_kinds',
        default=[],
        help="""
Kinds of resource, such as ``backup``, that scans and purges neither list nor
delete. A skipped kind holds nothing back: with ``stack`` here, a purge deletes
what Heat's stacks own.
"""),
]

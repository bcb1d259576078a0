# SPDX-License-Identifier: Apache-2.0
"""Rules of the orphans feature. Findings span projects: all is for admins."""

from nova_lifecycle.policies import base

SCAN = f'{base.PREFIX}:orphan-scans:create'
SCAN_SHOW = f'{base.PREFIX}:orphan-scans:show'
INDEX = f'{base.PREFIX}:orphans:index'
SHOW = f'{base.PREFIX}:orphans:show'
LEFTOVERS = f'{base.PREFIX}:orphans:leftovers'

_ACTIONS = {
    'quarantine': "Stop and lock a deleted owner's server.",
    'release': 'Lift a quarantine, and withdraw an approval.',
    'approve': "Approve a quarantined server's move to the trash.",
    'reassign': "Hand a deleted user's server to another user.",
}
ACTIONS = {name: f'{base.PREFIX}:orphans:{name}' for name in _ACTIONS}

RULES = [
    base.rule(
        SCAN, base.ADMIN, 'Scan for servers of deleted owners.',
        'POST /os-lifecycle/orphan-scans'),
    base.rule(
        SCAN_SHOW, base.ADMIN, 'List and show scans.',
        'GET /os-lifecycle/orphan-scans',
        'GET /os-lifecycle/orphan-scans/{scan_id}'),
    base.rule(
        INDEX, base.ADMIN, 'List the orphans of every project.',
        'GET /os-lifecycle/orphans'),
    base.rule(
        SHOW, base.ADMIN, 'Show an orphan of any project.',
        'GET /os-lifecycle/orphans/{server_id}'),
    base.rule(
        LEFTOVERS, base.ADMIN, 'See what else a deleted owner left behind.',
        'GET /os-lifecycle/orphan-leftovers',
        'GET /os-lifecycle/orphans/{server_id}'),
    *(base.rule(ACTIONS[name], base.ADMIN, description,
                f'POST /os-lifecycle/orphans/{{server_id}}/action ({name})')
      for name, description in _ACTIONS.items()),
]

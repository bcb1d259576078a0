# SPDX-License-Identifier: Apache-2.0
"""Rules of host evacuation jobs."""

from nova_lifecycle.policies import base

CREATE = f'{base.PREFIX}:evacuations:create'
INDEX = f'{base.PREFIX}:evacuations:index'
SHOW = f'{base.PREFIX}:evacuations:show'
CANCEL = f'{base.PREFIX}:evacuations:cancel'

RULES = [
    base.rule(
        CREATE, base.ADMIN,
        'Evacuate a host, or do a dry run. This moves the servers of every '
        'project.', 'POST /os-lifecycle/evacuations'),
    base.rule(
        INDEX, base.ADMIN, 'List evacuation jobs, with their servers.',
        'GET /os-lifecycle/evacuations'),
    base.rule(
        SHOW, base.ADMIN, 'Show an evacuation job.',
        'GET /os-lifecycle/evacuations/{job_id}'),
    base.rule(
        CANCEL, base.ADMIN, 'Cancel an evacuation job.',
        'DELETE /os-lifecycle/evacuations/{job_id}'),
]

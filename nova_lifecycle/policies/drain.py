# SPDX-License-Identifier: Apache-2.0
"""Rules of drains."""

from nova_lifecycle.policies import base

CREATE = f'{base.PREFIX}:drains:create'
INDEX = f'{base.PREFIX}:drains:index'
SHOW = f'{base.PREFIX}:drains:show'
CANCEL = f'{base.PREFIX}:drains:cancel'
UNDO = f'{base.PREFIX}:drains:undo'

RULES = [
    base.rule(
        CREATE, base.ADMIN,
        'Drain a host, or do a dry run. This disables the host, and moves the '
        'servers of every project.', 'POST /os-lifecycle/drains'),
    base.rule(
        INDEX, base.ADMIN, 'List drains, with their servers.',
        'GET /os-lifecycle/drains'),
    base.rule(
        SHOW, base.ADMIN, 'Show a drain.',
        'GET /os-lifecycle/drains/{job_id}'),
    base.rule(
        CANCEL, base.ADMIN, 'Cancel a drain.',
        'DELETE /os-lifecycle/drains/{job_id}'),
    base.rule(
        UNDO, base.ADMIN,
        'Undo a drain. This cancels it, enables its host, and moves its '
        'servers back.', 'POST /os-lifecycle/drains/{job_id}/action'),
]

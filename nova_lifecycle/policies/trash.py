# SPDX-License-Identifier: Apache-2.0
"""Rules of the trash. Restore and purge keep Nova's own rules."""

from nova_lifecycle.policies import base

INDEX = f'{base.PREFIX}:trash:index'
ALL_PROJECTS = f'{base.PREFIX}:trash:all_projects'
SHOW = f'{base.PREFIX}:trash:show'
SHOW_HOST = f'{base.PREFIX}:trash:show_host'
SHOW_SERVER = f'{base.PREFIX}:trash:show_server'
UPDATE = f'{base.PREFIX}:trash:update'
SET_DEADLINE = f'{base.PREFIX}:trash:set_deadline'
USAGE = f'{base.PREFIX}:trash:usage'
RETENTION_SHOW = f'{base.PREFIX}:retentions:show'
RETENTION_SHOW_OWN = f'{base.PREFIX}:retentions:show_own'
RETENTION_INDEX = f'{base.PREFIX}:retentions:index'
RETENTION_UPDATE = f'{base.PREFIX}:retentions:update'
RETENTION_DELETE = f'{base.PREFIX}:retentions:delete'

RULES = [
    base.rule(
        INDEX, base.PROJECT_READER_OR_ADMIN, "List a project's trash.",
        'GET /os-lifecycle/trash'),
    base.rule(
        ALL_PROJECTS, base.ADMIN, 'Read the trash of other projects.',
        'GET /os-lifecycle/trash', 'GET /os-lifecycle/trash/{server_id}'),
    base.rule(
        SHOW, base.PROJECT_READER_OR_ADMIN, 'Show a trash entry.',
        'GET /os-lifecycle/trash/{server_id}'),
    base.rule(
        SHOW_HOST, base.ADMIN,
        'See the host of a trash entry and the details of a failed purge, and '
        'filter by host.',
        'GET /os-lifecycle/trash', 'GET /os-lifecycle/trash/{server_id}'),
    base.rule(
        SHOW_SERVER, base.ADMIN,
        'See a trashed server as SOFT_DELETED. Others get 404, which is what '
        'clients wait for after a delete. One that has released its '
        'attachments is 404 to everybody.',
        'GET /servers/{server_id}'),
    base.rule(
        UPDATE, base.ADMIN, 'Hold a trashed server, or set its purge time.',
        'PUT /os-lifecycle/trash/{server_id}'),
    base.rule(
        SET_DEADLINE, base.PROJECT_MEMBER_OR_ADMIN,
        "Move a purge time within the project's retention. Since 1.3.",
        'PUT /os-lifecycle/trash/{server_id}'),
    base.rule(
        USAGE, base.ADMIN, 'Show the capacity that the trash holds.',
        'GET /os-lifecycle/trash-usage'),
    base.rule(
        RETENTION_INDEX, base.ADMIN, 'List retention rules.',
        'GET /os-lifecycle/retentions'),
    base.rule(
        RETENTION_SHOW, base.ADMIN, "Show a project's retention.",
        'GET /os-lifecycle/retentions/{project_id}'),
    base.rule(
        RETENTION_SHOW_OWN, base.PROJECT_READER_OR_ADMIN,
        "Show the retention of one's own project. Since 1.3.",
        'GET /os-lifecycle/retentions/{project_id}'),
    base.rule(
        RETENTION_UPDATE, base.ADMIN, "Set a project's retention.",
        'PUT /os-lifecycle/retentions/{project_id}'),
    base.rule(
        RETENTION_DELETE, base.ADMIN,
        "Put a project back on the cloud's default retention.",
        'DELETE /os-lifecycle/retentions/{project_id}'),
]

# SPDX-License-Identifier: Apache-2.0
"""Rules of a server's protection, disk copies, schedule and recovery."""

from nova_lifecycle.policies import base

_SERVER = '/os-lifecycle/servers/{server_id}'

SHOW = f'{base.PREFIX}:servers:show'
PROTECT = f'{base.PREFIX}:servers:protect'
UNPROTECT = f'{base.PREFIX}:servers:unprotect'
PROTECTED = f'{base.PREFIX}:protected:index'
ALL_PROTECTED = f'{base.PREFIX}:protected:all_projects'
UNDO_REBUILD = f'{base.PREFIX}:servers:undo_rebuild'
DELETE_COPY = f'{base.PREFIX}:servers:delete_disk_copy'
SCHEDULE = f'{base.PREFIX}:servers:schedule'
RECOVERY = f'{base.PREFIX}:servers:recovery'

RULES = [
    base.rule(
        SHOW, base.PROJECT_READER_OR_ADMIN,
        "Show a server's settings and disk copies. Changes need it too.",
        f'GET {_SERVER}', f'GET {_SERVER}/disk-copies'),
    base.rule(
        PROTECT, base.PROJECT_MEMBER_OR_ADMIN, 'Protect a server.',
        f'PUT {_SERVER}', 'POST /servers'),
    base.rule(
        UNPROTECT, base.PROJECT_MEMBER_OR_ADMIN,
        "Lift a server's protection.", f'PUT {_SERVER}'),
    base.rule(
        PROTECTED, base.PROJECT_READER_OR_ADMIN,
        "List a project's protected servers.",
        'GET /os-lifecycle/protected-servers'),
    base.rule(
        ALL_PROTECTED, base.ADMIN,
        'List the protected servers of other projects.',
        'GET /os-lifecycle/protected-servers'),
    base.rule(
        UNDO_REBUILD, base.PROJECT_MEMBER_OR_ADMIN,
        "Undo a rebuild. It also needs Nova's rule for a rebuild.",
        f'POST {_SERVER}/action (undo_rebuild)'),
    base.rule(
        DELETE_COPY, base.PROJECT_MEMBER_OR_ADMIN,
        'Delete a disk copy before its deadline.',
        f'DELETE {_SERVER}/disk-copies/{{copy_id}}'),
    base.rule(
        SCHEDULE, base.PROJECT_MEMBER_OR_ADMIN,
        "Set, remove or skip a schedule. To set one also needs Nova's rules "
        'for the stop and the start.',
        f'PUT {_SERVER}', f'POST {_SERVER}/action (skip_schedule)'),
    base.rule(
        RECOVERY, base.PROJECT_MEMBER_OR_ADMIN,
        'Choose what is done with a server if its host dies.',
        f'PUT {_SERVER}'),
]

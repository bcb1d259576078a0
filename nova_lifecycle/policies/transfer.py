# SPDX-License-Identifier: Apache-2.0
"""Rules of transfers."""

from nova_lifecycle.policies import base

_TRANSFERS = '/os-lifecycle/transfers'

TRANSFER = f'{base.PREFIX}:servers:transfer'
SHOW = f'{base.PREFIX}:transfers:show'
CANCEL = f'{base.PREFIX}:transfers:cancel'

RULES = [
    base.rule(
        TRANSFER, base.ADMIN,
        'Give a server to any user or project, which is not asked.',
        'POST /os-lifecycle/servers/{server_id}/action (transfer)'),
    base.rule(
        SHOW, base.ADMIN, 'List and show the transfers of all projects.',
        f'GET {_TRANSFERS}', f'GET {_TRANSFERS}/{{transfer_id}}'),
    base.rule(
        CANCEL, base.ADMIN, 'Call off a transfer that has moved nothing yet.',
        f'DELETE {_TRANSFERS}/{{transfer_id}}'),
]

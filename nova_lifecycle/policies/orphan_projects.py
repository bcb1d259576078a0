# SPDX-License-Identifier: Apache-2.0
"""Rules of deleted projects. All is for administrators."""

from nova_lifecycle.policies import base

_NAME = f'{base.PREFIX}:orphan-projects'
_PATH = '/os-lifecycle/orphan-projects'

INDEX = f'{_NAME}:index'
SHOW = f'{_NAME}:show'

_ACTIONS = {
    'approve': 'Approve the purge of all that a deleted project left.',
    'release': "Withdraw the approval of a deleted project's purge.",
    'transfer': 'Give what a deleted project left to another project.',
}
ACTIONS = {name: f'{_NAME}:{name}' for name in _ACTIONS}

RULES = [
    base.rule(INDEX, base.ADMIN, 'List the deleted projects that still own '
              'something.', f'GET {_PATH}'),
    base.rule(SHOW, base.ADMIN, "Show the plan of a deleted project's purge.",
              f'GET {_PATH}/{{project}}'),
    *(base.rule(ACTIONS[name], base.ADMIN, description,
                f'POST {_PATH}/{{project}}/action ({name})')
      for name, description in _ACTIONS.items()),
]

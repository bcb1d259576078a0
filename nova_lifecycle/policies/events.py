# SPDX-License-Identifier: Apache-2.0
"""Rules of the audit trail."""

from nova_lifecycle.policies import base

INDEX = f'{base.PREFIX}:events:index'
ALL_PROJECTS = f'{base.PREFIX}:events:all_projects'

RULES = [
    base.rule(
        INDEX, base.PROJECT_READER_OR_ADMIN, "List a project's events.",
        'GET /os-lifecycle/events'),
    base.rule(
        ALL_PROJECTS, base.ADMIN,
        'List the events of every project and of the cloud, with details that '
        'name hosts.', 'GET /os-lifecycle/events'),
]

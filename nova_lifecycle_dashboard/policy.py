# SPDX-License-Identifier: Apache-2.0
"""Whom to show a button. The API decides who may press it."""

from collections import abc

from django import http
from openstack_dashboard import policy

from nova_lifecycle_dashboard import api

# Nova's own rules. Ours are in nova_lifecycle.policies.
DELETE = 'os_compute_api:servers:delete'
PURGE = 'os_compute_api:os-deferred-delete:force'
REBUILD = 'os_compute_api:servers:rebuild'
RENAME = 'os_compute_api:servers:update'
RESTORE = 'os_compute_api:os-deferred-delete:restore'
SHELVE = 'os_compute_api:os-shelve:shelve'
START = 'os_compute_api:servers:start'
STOP = 'os_compute_api:servers:stop'
UNSHELVE = 'os_compute_api:os-shelve:unshelve'


@api.once_a_request
def _check(
    request: http.HttpRequest, rule: str, project_id: str | None,
) -> bool:
    return bool(policy.check(
        (('compute', rule),), request, {'project_id': project_id}))


def allows(
    request: http.HttpRequest, rules: str | abc.Iterable[str],
    project_id: str | None = None,
) -> bool:
    """Whether the user passes a rule, or all of several.

    :param project_id: of what is acted on; by default the user's.
    """
    return all(_check(request, rule, project_id)
               for rule in ([rules] if isinstance(rules, str) else rules))

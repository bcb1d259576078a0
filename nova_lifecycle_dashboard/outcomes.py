# SPDX-License-Identifier: Apache-2.0
"""Tell how a request ended, when that is after its page has loaded."""

from collections import abc
import typing as ty

from django import http
from horizon.utils import http as horizon_http

from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import dialogs
from nova_lifecycle_dashboard import errors

#: Entries of the action log whose message is the reason for a failure.
_ACTIONS = ('rebuild', 'restore', 'shelve', 'start', 'stop', 'unshelve')
#: A session may have to fit in a cookie. In a longer batch, few end so soon.
_MAX_FOLLOWED = 10


def follow(
    request: http.HttpRequest, items: abc.Sequence[ty.Any], *tables: str,
) -> None:
    """Have their rows polled once, even if they look settled by then."""
    for table in tables:
        request.session[f'lifecycle_follow_{table}'] = [
            item.id for item in items[:_MAX_FOLLOWED]]


@api.once_a_request
def _followed(request: http.HttpRequest, table: str) -> list[str]:
    if horizon_http.is_ajax(request):
        return []
    return list(request.session.pop(f'lifecycle_follow_{table}', ()))


class Followed:
    """For a table's Row."""

    table: ty.Any
    datum: ty.Any

    @property
    def status(self) -> bool | None:
        if self.datum.id in _followed(self.table.request, self.table.name):
            return None
        return super().status  # type: ignore[misc]


def last_failure(request: http.HttpRequest, server_id: str) -> api.Item | None:
    """The latest of those actions, if it failed and says why."""
    try:
        log = api.client(request).impatient(api.SHORT_TIMEOUT).get(
            api.server_path(server_id, 'os-instance-actions'))
    except api.FAILURES:
        return None
    for action in log['instanceActions'][:1]:
        # Nova's own word for any failure tells nothing.
        if action['action'] in _ACTIONS and (
                action['message'] not in (None, '', 'Error')):
            return api.Item(**action)
    return None


def tell(request: http.HttpRequest, server: ty.Any) -> None:
    """Call this when a row that was being polled has settled."""
    if failure := last_failure(request, server.id):
        errors.show_text(
            request, f'{dialogs.label(server)}: {failure.message}')

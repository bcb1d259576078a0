# SPDX-License-Identifier: Apache-2.0
"""Read the trash, and put its entries into words."""

from collections import abc
import contextlib
import typing as ty

from django import http
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.utils.translation import pgettext_lazy
from horizon import messages
from horizon.templatetags import sizeformat
from osc_lib import exceptions

from nova_lifecycle.osc import client as rest
from nova_lifecycle.policies import trash as rules
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import errors
from nova_lifecycle_dashboard import policy
from nova_lifecycle_dashboard import times

INDEX = 'horizon:project:lifecycle_trash:index'
#: The most entries that a page sorts and filters.
MAX_LISTED = 10_000

STATUSES = (
    ('trashed', pgettext_lazy('Status in the trash', 'In the Trash')),
    ('restoring', pgettext_lazy('Status in the trash', 'Restoring')),
    ('purging', pgettext_lazy('Status in the trash', 'Purging')),
    ('moving', pgettext_lazy('Status in the trash', 'Moving')),
    ('offloading', pgettext_lazy('Status in the trash', 'Offloading')),
)
_KINDS = {
    'address': gettext_lazy('IP address'),
    'floating_address': gettext_lazy('Floating IP'),
    'port': gettext_lazy('Port'),
    'security_group': gettext_lazy('Security group'),
    'qos_policy': gettext_lazy('QoS policy'),
    'dns_name': gettext_lazy('DNS name'),
    'volume': gettext_lazy('Volume'),
    'server_group': gettext_lazy('Server group'),
}


def newest_first(
    request: http.HttpRequest, **filters: ty.Any,
) -> list[rest.Json]:
    """:param filters: those of ``GET /os-lifecycle/trash``."""
    listing = api.client(request).list_all(
        rest.path('trash'), 'servers', limit=MAX_LISTED, **filters)
    errors.warn_of_missing_cells(request, listing.unavailable_cells)
    if listing.unavailable_cells and not listing.items:
        raise exceptions.CommandError(
            _('A part of the cloud did not answer. Try again later.'))
    if len(listing.items) == MAX_LISTED:
        messages.warning(request, _(
            'Only %d entries were read. To see others, filter by who deleted '
            'them, or when.') % MAX_LISTED)
    return sorted(listing.items, reverse=True,
                  key=lambda entry: (entry['deleted_at'] or '', entry['id']))


def one(request: http.HttpRequest, server_id: str) -> api.Item:
    """An entry with its details, such as what would come back."""
    return api.Item(
        **api.client(request).get(rest.path('trash', server_id))['server'])


def selected(
    request: http.HttpRequest, ids: abc.Sequence[str],
) -> list[api.Item]:
    """Those that are still in the trash; if they are few, with details."""
    if len(ids) == 1:
        return [one(request, ids[0])]
    if len(ids) > api.FEW:
        wanted = set(ids)
        return [api.Item(**entry) for entry in newest_first(
            request, all_projects=policy.allows(request, rules.ALL_PROJECTS),
            keep=lambda entry: entry['id'] in wanted)]
    found = []
    for server_id in ids:
        with contextlib.suppress(rest.NotFound):
            found.append(one(request, server_id))
    return found


@api.once_a_request
def retention(request: http.HttpRequest, project_id: str) -> api.Item | None:
    """The rule that is in force; None if it is unknown."""
    try:
        return api.Item(**api.client(request).get(
            rest.path('retentions', project_id))['retention'])
    except api.FAILURES:
        return None


def time_left(request: http.HttpRequest, entry: api.Item) -> str:
    if entry.held:
        return _('Held by an administrator')
    if not entry.purge_at:
        return _('No deadline')
    left = times.parse(entry.purge_at) - api.client(request).cloud_time()
    if left.total_seconds() < 1:
        return _('Due to be purged')
    return times.length(left.total_seconds())


def size(entry: api.Item) -> str:
    return _('%(vcpus)d VCPU, %(ram)s RAM, %(disk)d GB disk') % {
        'vcpus': entry.vcpus, 'disk': entry.disk_gb,
        'ram': sizeformat.mb_float_format(entry.ram_mb)}


def outlook(entry: api.Item) -> dict[str, ty.Any]:
    """What a restore would bring back, for ``_outlook.html``."""
    parts = [{**part, 'kind': _KINDS.get(part['kind'], part['kind'])}
             for part in entry.comes_back or ()]
    return {
        'unknown': entry.comes_back is None,
        'kept': [part for part in parts if part['available']],
        'lost': [part for part in parts if not part['available']]}

# SPDX-License-Identifier: Apache-2.0
"""Page lists by ``limit`` and ``marker``, as Nova does."""

from collections import abc
import re
import typing as ty

from nova.api.openstack import common
import webob

from nova_lifecycle.api import routing
from nova_lifecycle import conf
from nova_lifecycle import exceptions

PARAMS = ('limit', 'marker')


def limit(params: abc.Mapping[str, str]) -> int:
    """Return the page length, which ``[api] max_limit`` caps."""
    asked = params.get('limit', '0')
    if not re.fullmatch('[0-9]{1,18}', asked):
        raise exceptions.BadRequest(
            f'limit must be a whole number. A page has at most '
            f'{conf.CONF.api.max_limit} entries.')
    return min(int(asked) or conf.CONF.api.max_limit, conf.CONF.api.max_limit)


def page(
    req: webob.Request,
    path: str,
    name: str,
    items: abc.Sequence[abc.Mapping[str, ty.Any]],
    length: int,
    marker_key: str = 'id',
) -> routing.Body:
    """Return a list's body. Pass ``length + 1`` items if there are more."""
    body: routing.Body = {name: items[:length]}
    if len(items) > length:
        href = common.ViewBuilder()._get_next_link(
            req, items[length - 1][marker_key],
            (routing.PREFIX + path).lstrip('/'))
        body[f'{name}_links'] = [{'rel': 'next', 'href': href}]
    return body


def with_unavailable(body: routing.Body, cells: list[str]) -> routing.Body:
    """Name the cells that did not answer, whose part of a list is missing."""
    return {**body, 'unavailable_cells': cells} if cells else body

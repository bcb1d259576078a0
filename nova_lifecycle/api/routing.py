# SPDX-License-Identifier: Apache-2.0
"""How a feature declares its routes."""

from collections import abc
import dataclasses
import functools
import typing as ty

from nova.api.openstack import wsgi
from nova import exception
import webob

from nova_lifecycle.api import faults
from nova_lifecycle.api import inputs
from nova_lifecycle.api import microversion
from nova_lifecycle import exceptions

PREFIX = '/os-lifecycle'

Body: ty.TypeAlias = dict[str, ty.Any]
Reply: ty.TypeAlias = Body | tuple[Body, int] | webob.Response | None


@dataclasses.dataclass(frozen=True)
class Route:
    """A method and a path under the prefix.

    The handler gets the request and its context, then by keyword the path's
    variables and, for POST and PUT, ``body``. It returns the response's body,
    a pair of that and another status, or a whole response. Nova takes a
    variable named ``project_id`` for the caller's own, so use another name.
    """

    method: str
    path: str
    handler: abc.Callable[..., Reply]
    status: int = 200
    #: The query parameters that it takes. Any other is refused.
    params: tuple[str, ...] = ()
    #: The microversion that added it.
    since: microversion.Version = microversion.MIN_VERSION


class _Controller:

    def __init__(self, route: Route) -> None:
        self._route = route

    def handle(self, req: webob.Request, **args: ty.Any) -> ty.Any:
        with faults.translated():
            version = microversion.negotiate(req, microversion.MIN_VERSION)
            if version and version < self._route.since:
                raise exceptions.NotFound(
                    f'This call needs the header {microversion.HEADER}: '
                    f'{microversion.to_text(self._route.since)}, or later.')
            inputs.check_query(req, self._route.params)
            result = self._route.handler(
                req, req.environ['nova.context'], **args)
        if isinstance(result, webob.Response):
            return result
        body, status = (
            result if isinstance(result, tuple)
            else (result, self._route.status))
        return wsgi.ResponseObject(body, code=status)


class _Resource(wsgi.Resource):
    """Nova's own answers 500 to a body that is not text, or is too deep."""

    def get_body(self, request: webob.Request) -> ty.Any:
        with faults.translated():
            inputs.check_body(request)
        return super().get_body(request)

    def deserialize(self, body: bytes) -> ty.Any:
        try:
            return super().deserialize(body)
        except RecursionError as error:
            raise exception.MalformedRequestBody(reason=error) from error


def route_of(req: webob.Request) -> str:
    # The list of API versions is served without a route.
    return getattr(req.environ.get('routes.route'), 'routepath', '')


def to_nova(route: Route) -> tuple[str, dict[str, list[ty.Any]]]:
    """Return the route in the form of Nova's ``ROUTE_LIST``."""
    resource = functools.partial(_Resource, _Controller(route))
    return route.path, {route.method: [resource, 'handle']}

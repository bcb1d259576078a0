# SPDX-License-Identifier: Apache-2.0
"""Turn refusals into error responses of Nova's shape, each with a code."""

from collections import abc
import contextlib
import typing as ty

from nova.api.openstack import wsgi
from nova import exception
import webob
import webob.dec

from nova_lifecycle.api import microversion
from nova_lifecycle import exceptions

# What Nova raises when it refuses a request, the most particular first.
_NOVA_REFUSALS = (
    (exception.InstanceNotFound, exceptions.NotFound),
    (exception.OverQuota, exceptions.OverQuota),
    (exception.Forbidden, exceptions.Forbidden),
    (exception.ValidationError, exceptions.BadRequest),
    (exception.InstanceIsLocked, exceptions.Locked),
    (exception.InstanceInvalidState, exceptions.Conflict),
    (exception.InstanceNotReady, exceptions.Conflict),
    (exception.InstanceUpdateConflict, exceptions.Overtaken),
    (exception.AllocationDeleteFailed, exceptions.Overtaken),
)


class _Fault(wsgi.Fault):

    def __init__(self, error: exceptions.LifecycleError) -> None:
        super().__init__(exception.ConvertedException(
            code=error.code, explanation=str(error)))
        self._error_code = f'lifecycle.{error.error_code}'

    @webob.dec.wsgify(RequestClass=wsgi.Request)
    def __call__(self, req: webob.Request) -> ty.Any:
        response = super().__call__(req)
        if microversion.is_at_least(req, (1, 1)):
            ((name, fault),) = response.json.items()
            response.json = {name: {**fault, 'error_code': self._error_code}}
        return response


@contextlib.contextmanager
def translated(novas: bool = True) -> abc.Iterator[None]:
    """:param novas: False leaves Nova's own errors to its controller."""
    try:
        yield
    except exceptions.LifecycleError as error:
        raise _Fault(error) from error
    except exception.NovaException as error:
        for theirs, ours in _NOVA_REFUSALS if novas else ():
            if isinstance(error, theirs):
                raise _Fault(ours(error.format_message())) from error
        raise

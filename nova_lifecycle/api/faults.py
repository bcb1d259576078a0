# SPDX-License-Identifier: Apache-2.0
"""Turn refusals into error responses of Nova's shape."""

from collections import abc
import contextlib

from nova.api.openstack import wsgi
from nova import exception

from nova_lifecycle import exceptions

# What Nova's compute API raises when it refuses an action on a server.
_NOVA_REFUSALS = (
    (exception.InstanceNotFound, 404),
    (exception.OverQuota, 403),
    (exception.InstanceInvalidState, 409),
    (exception.InstanceIsLocked, 409),
    (exception.InstanceNotReady, 409),
    (exception.InstanceUpdateConflict, 409),
    (exception.AllocationDeleteFailed, 409),
)


def _fault(code: int, message: str) -> wsgi.Fault:
    return wsgi.Fault(
        exception.ConvertedException(code=code, explanation=message))


@contextlib.contextmanager
def translated() -> abc.Iterator[None]:
    try:
        yield
    except exceptions.LifecycleError as error:
        raise _fault(error.code, str(error)) from error
    except exception.NovaException as error:
        for refusal, code in _NOVA_REFUSALS:
            if isinstance(error, refusal):
                raise _fault(code, error.format_message()) from error
        raise

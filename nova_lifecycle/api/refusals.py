# SPDX-License-Identifier: Apache-2.0
"""Nova's own refusals, to which a feature may add the cause."""

from collections import abc
import dataclasses
import typing as ty

from oslo_log import log as logging
from oslo_serialization import jsonutils
import webob

from nova_lifecycle.adapters import types
from nova_lifecycle.api import routing

LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Refusal:
    context: types.Context
    #: The method and the end of the route, such as ``POST servers``.
    call: str
    #: The last segment of the path.
    last: str
    body: ty.Any
    message: str


def explain(
    req: webob.Request, body: ty.Any, fault: ty.Any,
    explainers: abc.Iterable[abc.Callable[[Refusal], str | None]],
) -> None:
    error = fault.wrapped_exc
    if error.status_int not in (400, 403, 409):
        return
    noun = routing.route_of(req).removesuffix('/{id}').rpartition('/')[2]
    refusal = Refusal(
        req.environ['nova.context'], f'{req.method} {noun}',
        req.path_info.rpartition('/')[2],
        # Nova has taken its own copy apart.
        body and jsonutils.loads(req.body), str(error.explanation))
    for each in explainers:
        try:
            if cause := each(refusal):
                error.explanation = f'{refusal.message.rstrip(".")}. {cause}'
        except Exception:
            LOG.exception('Could not look for the cause of a refusal')

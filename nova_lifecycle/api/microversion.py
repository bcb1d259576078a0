# SPDX-License-Identifier: Apache-2.0
"""Our own microversion, negotiated separately from Nova's."""

import re

import webob

from nova_lifecycle import exceptions

HEADER = 'OpenStack-Nova-Lifecycle-API-Version'

Version = tuple[int, int]

VERSIONS: list[Version] = [
    (1, 0),  # The trash, evacuation jobs, stop modes and orphans.
    (1, 1),  # Refusals have an error_code.
    (1, 2),  # Metrics.
    (1, 3),  # Released attachments, options of restore, and events.
    (1, 4),  # Protection, undo of a rebuild, and schedules.
    (1, 5),  # Fencing, recovery, drains and survival.
    (1, 6),  # Deleted projects, and transfers.
    (1, 7),  # What a stop would do, among a server's settings.
]
MIN_VERSION, MAX_VERSION = VERSIONS[0], VERSIONS[-1]

_FORM = re.compile(r'(0|[1-9][0-9]{0,8})\.(0|[1-9][0-9]{0,8})')


def to_text(version: Version) -> str:
    return f'{version[0]}.{version[1]}'


def negotiate(
    req: webob.Request, default: Version | None = None,
) -> Version | None:
    """Return the version that was asked for, and echo it in the response."""
    headers = req.environ['nova.response_headers'] = [('Vary', HEADER)]
    asked = req.headers.get(HEADER)
    version = default if asked is None else _parse(asked.strip())
    if version is not None:
        headers.append((HEADER, to_text(version)))
    return version


def is_at_least(req: webob.Request, version: Version) -> bool:
    try:
        return _parse(req.headers.get(HEADER, '').strip()) >= version
    except exceptions.LifecycleError:
        return False


def _parse(text: str) -> Version:
    if text.lower() == 'latest':
        return MAX_VERSION
    match = _FORM.fullmatch(text)
    if match is None:
        raise exceptions.BadRequest(
            f'The {HEADER} header must be MAJOR.MINOR, such as '
            f'{to_text(MIN_VERSION)}, or "latest".')
    version = int(match[1]), int(match[2])
    if version not in VERSIONS:
        raise exceptions.NotAcceptable(
            f'Version {text} in the {HEADER} header is not supported. The '
            f'minimum is {to_text(MIN_VERSION)} and the maximum is '
            f'{to_text(MAX_VERSION)}.')
    return version

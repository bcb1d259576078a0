# SPDX-License-Identifier: Apache-2.0
"""Refusals. Each message names the cause and the way out."""


class LifecycleError(Exception):
    """An error whose message is fit to show to the caller."""

    code = 500


class BadRequest(LifecycleError):
    code = 400


class Forbidden(LifecycleError):
    code = 403


class NotFound(LifecycleError):
    code = 404


class NotAcceptable(LifecycleError):
    code = 406


class Conflict(LifecycleError):
    code = 409


class Unavailable(LifecycleError):
    """A cell or another service is away; the same call may work later."""

    code = 503


class ServerChanged(Conflict):
    """Someone else changed a server between our read and our write."""

    def __init__(self, server_id: str) -> None:
        super().__init__(
            f'Another operation changed server {server_id} first. '
            f'Check its state, and try again.')

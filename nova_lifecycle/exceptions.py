# SPDX-License-Identifier: Apache-2.0
"""Refusals. Each message names the cause and the way out."""

import typing as ty


class LifecycleError(Exception):
    """An error whose message is fit to show to the caller."""

    code = 500
    #: Permanent, for clients to act on. The manual lists them all.
    error_code = 'internal_error'

    @classmethod
    def coded(cls, error_code: str) -> type[ty.Self]:
        return type(cls.__name__, (cls,), {'error_code': error_code})


class BadRequest(LifecycleError):
    code, error_code = 400, 'bad_request'


class Forbidden(LifecycleError):
    code, error_code = 403, 'forbidden'


class NotFound(LifecycleError):
    code, error_code = 404, 'not_found'


class NotAcceptable(LifecycleError):
    code, error_code = 406, 'not_acceptable'


class Conflict(LifecycleError):
    code, error_code = 409, 'wrong_state'


class Unavailable(LifecycleError):
    """A cell or another service is away; the same call may work later."""

    code, error_code = 503, 'unavailable'


class Overtaken(Conflict):
    """Someone else changed something between our read and our write."""

    error_code = 'concurrent_update'


class ServerChanged(Overtaken):

    def __init__(self, server_id: str) -> None:
        super().__init__(
            f'Another operation changed server {server_id} first. '
            f'Check its state, and try again.')


class Protected(Conflict):

    error_code = 'protected'

    def __init__(self, server_id: str, why: str = '') -> None:
        super().__init__(
            f'Server {server_id} is protected, and this would destroy its '
            f'data. {why}To go on, first lift the protection with "openstack '
            f'server unprotect".')


UnknownOption = BadRequest.coded('unknown_option')
OverQuota = Forbidden.coded('over_quota')
Busy = Conflict.coded('server_busy')
CannotTransfer = Conflict.coded('cannot_transfer')
FeatureOff = Conflict.coded('feature_off')
GroupPolicy = Conflict.coded('group_policy')
Held = Conflict.coded('held')
HostDown = Conflict.coded('host_down')
HostNotFenced = Conflict.coded('host_not_fenced')
HostnameTaken = Conflict.coded('hostname_taken')
InTrash = Conflict.coded('in_trash')
JobEnded = Conflict.coded('job_ended')
JobExists = Conflict.coded('job_exists')
Locked = Conflict.coded('locked')
NoFenceDevice = Conflict.coded('no_fence_device')
NoHost = Conflict.coded('no_host')
NoRootVolume = Conflict.coded('no_root_volume')
NotInTrash = Conflict.coded('not_in_trash')
NotRestorable = Conflict.coded('not_restorable')
NoUndo = Conflict.coded('nothing_to_undo')
NotKept = Conflict.coded('cannot_keep_disk')
OffloadRefused = Conflict.coded('cannot_offload')
OffloadLoses = Conflict.coded('would_lose_data')
OwnerDeleted = Conflict.coded('project_deleted')
OwnerExists = Conflict.coded('owner_exists')
PurgeBegun = Conflict.coded('purge_begun')
TooManyCopies = Conflict.coded('too_many_copies')
TooManyScans = Conflict.coded('too_many_scans')
TrashOverQuota = Forbidden.coded('trash_over_quota')
TrashFull = Conflict.coded('trash_full')

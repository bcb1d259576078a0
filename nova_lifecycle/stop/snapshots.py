# SPDX-License-Identifier: Apache-2.0
"""Delete the snapshots of offloads, once no server can need them."""

from collections import abc
import functools

from nova.compute import task_states
from oslo_log import log as logging

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle.runtime import leases
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.stop import queries
from nova_lifecycle.stop import rules
from nova_lifecycle.stop import state
from nova_lifecycle.stop import store

LOG = logging.getLogger(__name__)

PAGE_LENGTH = 500


def try_delete(context: types.Context, image_id: str | None) -> bool:
    """Delete a snapshot that is not needed, or leave it for the sweep."""
    try:
        if image_id:
            glance.delete(context, image_id)
    except Exception as error:
        LOG.warning(
            'Could not delete snapshot %s, and will try again. A periodic '
            'task needs [lifecycle_auth]. %r', image_id, error)
        return False
    return True


def _delete_unneeded(
    context: types.Context,
    recorded: abc.Mapping[str, str],
    found: abc.Mapping[str, queries.Whereabouts],
    deleting: bool = False,
) -> None:
    for image_id, server_id in recorded.items():
        server = found.get(server_id)
        is_going = deleting and server and (
            server.task_state == task_states.DELETING)
        if _is_left_to_host(image_id, server) or (
                not is_going and rules.needs_snapshot(image_id, server)):
            continue
        delete_alone(context, image_id)


def delete_alone(context: types.Context, image_id: str) -> bool:
    """One process at a time: in Ceph two deletes can leave half an image."""
    lease = leases.claim(context, leases.NAMED, f'snapshot-{image_id}',
                         state.DELETE_SECONDS, create=True)
    if lease is None:
        return False
    try:
        if deleted := try_delete(context, image_id):
            store.forget_snapshot(context, image_id)
        return deleted
    finally:
        lease.release(context)


def _is_left_to_host(
    image_id: str, server: queries.Whereabouts | None,
) -> bool:
    """A host cannot reach the API database, so it takes no lease."""
    if server is None or not server.deleting:
        return False
    its_image, _space, until = server.deleting.partition(' ')
    return its_image == image_id and clock.to_text(clock.now()) < until


def for_server(
    context: types.Context, server_id: str, deleting: bool = False,
) -> None:
    """Clean up after one server of the context's cell, as its user.

    :param deleting: Nova has just been asked to delete it for good.
    """
    recorded = store.snapshots(context, PAGE_LENGTH, server_id=server_id)
    found = queries.whereabouts(context, [server_id]) if recorded else {}
    _delete_unneeded(context, recorded, found, deleting)


def _pages(context: types.Context) -> abc.Iterator[tuple[
    dict[str, str], dict[str, queries.Whereabouts], dict[str, str],
]]:
    """Yield snapshots, their servers, and those that a silent cell hides."""
    answering = cells.list_cells(context)
    all_answer = True
    marker = ''
    # The snapshots are read first: each was recorded after its server changed.
    while recorded := store.snapshots(context, PAGE_LENGTH, marker):
        marker = list(recorded)[-1]
        by_cell, down = cells.gather(
            context, functools.partial(
                queries.whereabouts, uuids=set(recorded.values())),
            answering)
        answering = [cell for cell in answering if cell.uuid in by_cell]
        all_answer = all_answer and bool(by_cell) and not down
        found = {uuid: server for servers in by_cell.values()
                 for uuid, server in servers.items()}
        unknown = {
            image_id: recorded.pop(image_id) for image_id in list(recorded)
            if not all_answer and recorded[image_id] not in found}
        yield recorded, found, unknown


def sweep(context: types.Context) -> None:
    for recorded, found, _unknown in _pages(context):
        if not runtime.may_go_on():
            return
        _delete_unneeded(context, recorded, found)


def release_all(
    context: types.Context, dry_run: bool,
) -> abc.Iterator[tuple[str, bool]]:
    """Leave each snapshot for stock Nova. Yield a line, and if that worked."""
    for recorded, found, unknown in _pages(context):
        for image_id, server_id in {**recorded, **unknown}.items():
            outcome, done = (
                ('kept: a cell does not answer', False) if image_id in unknown
                else _release(
                    context, image_id, found.get(server_id), dry_run))
            yield f'Image {image_id} of server {server_id}: {outcome}.', done


def _release(
    context: types.Context,
    image_id: str,
    server: queries.Whereabouts | None,
    dry_run: bool,
) -> tuple[str, bool]:
    needed = rules.needs_snapshot(image_id, server)
    if needed and server and (
            reason := rules.why_still_protected(image_id, server)):
        return f'kept: {reason}', False
    outcome = 'unprotected and unhidden' if needed else 'deleted'
    if dry_run:
        return f'would be {outcome}', True
    try:
        if needed:
            glance.make_ordinary(context, image_id)
        else:
            glance.delete(context, image_id)
            store.forget_snapshot(context, image_id)
    except Exception as error:
        return (f'not {outcome}: {error!r}. Glance must accept '
                f'[lifecycle_auth] as an admin'), False
    return outcome, True

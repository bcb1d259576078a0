# SPDX-License-Identifier: Apache-2.0
"""Create, find and cancel jobs."""

from collections import abc
import dataclasses

from nova.compute import vm_states
from oslo_log import log as logging
import oslo_messaging as messaging
from oslo_utils import uuidutils

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import hosts
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle.evacuation import notices
from nova_lifecycle.evacuation import notifications
from nova_lifecycle.evacuation.planning import ordering
from nova_lifecycle.evacuation.planning import preview
from nova_lifecycle.evacuation import records
from nova_lifecycle.evacuation import rules
from nova_lifecycle.evacuation import store
from nova_lifecycle import exceptions

LOG = logging.getLogger(__name__)

CANCELLED = ('The job was cancelled. Start another to move the servers that '
             'are left.')

Report = tuple[records.Job, list[records.Move]]


@dataclasses.dataclass(frozen=True)
class Wanted:
    host: str
    accept_disk_loss: bool | list[str] = False
    arrive_stopped: bool = False
    automatic: bool = False


def list_moves(context: types.Context, job: records.Job) -> list[records.Move]:
    """Rank the servers that are on the job's host now."""
    return rank(job, evacuate.list_on(context, job.host))


def rank(
    job: records.Job, servers: abc.Iterable[evacuate.Listed],
) -> list[records.Move]:
    listed = {each.instance.uuid: each for each in servers}
    entrants = []
    for server_id, each in listed.items():
        state = rules.arrival_state(each.instance, all_stopped=False)
        entrants.append(ordering.Entrant(
            server_id, each.instance.project_id,
            priority=ordering.parse_priority(each.flavor_priority),
            own_priority=ordering.parse_priority(each.own_priority),
            running=state == vm_states.ACTIVE,
            trashed=rules.stays_in_trash(each.instance),
            affinity_group=each.affinity_group))
    return [
        records.Move(
            job.id, entrant.id, listed[entrant.id].instance.display_name,
            entrant.project_id, position, entrant.priority, entrant.trashed,
            entrant.unit)
        for position, entrant in enumerate(ordering.rank(entrants))]


def _draft(
    context: types.Context, wanted: Wanted,
) -> tuple[types.Context, records.Job, list[records.Move]]:
    cell, host = hosts.find(context, wanted.host)
    if not host.forced_down:
        state = 'is up' if host.up else 'is silent, but may only be cut off'
        raise exceptions.HostNotFenced(
            f'Host {host.name} {state}, and its servers would run twice. '
            f'Power it off, then mark it forced down: "openstack compute '
            f'service set --down {host.name} nova-compute".')
    job = records.Job(
        uuidutils.generate_uuid(), host.name, cell.cell_uuid, clock.now(),
        user_id=context.user_id, automatic=wanted.automatic,
        arrive_stopped=wanted.arrive_stopped,
        accept_disk_loss=wanted.accept_disk_loss,
        host_start_mark=hosts.last_start(cell, host.name))
    moves = list_moves(cell, job)
    if isinstance(job.accept_disk_loss, list):
        strangers = set(job.accept_disk_loss).difference(
            move.server_id for move in moves)
        if strangers:
            raise exceptions.BadRequest(
                f'accept_disk_loss names servers that are not on host '
                f'{host.name}: {", ".join(sorted(strangers)[:5])}.')
    return cell, job, moves


def cell_of(context: types.Context, job: records.Job) -> types.Cell:
    (cell,) = [each for each in cells.list_cells(context)
               if each.uuid == job.cell_id]
    return cell


def dry_run(context: types.Context, wanted: Wanted) -> Report:
    cell_context, job, moves = _draft(context, wanted)
    preview.fill_in(cell_context, cell_of(context, job), job, moves)
    return job, moves


def create(context: types.Context, wanted: Wanted) -> Report:
    _cell, job, moves = _draft(context, wanted)
    if not store.create(context, job, moves):
        others = store.page(context, {'host': job.host}, 1)
        raise exceptions.JobExists(
            f'Host {job.host} is already being evacuated'
            f'{f" by job {others[0].id}" if others else ""}. Wait for that '
            f'job, or cancel it.')
    LOG.info('Job %s is to evacuate %d servers from host %s',
             job.id, len(moves), job.host)
    notifications.about_job(context, job, moves, 'created')
    return job, moves


def wake_conductors(context: types.Context) -> None:
    try:
        rpc.conductor(fanout=True, timeout=5).cast(context, 'wake_evacuations')
    except messaging.MessagingException as error:
        LOG.warning('The job will start at the next poll: %s', error)


def with_moves(
    context: types.Context, jobs: abc.Sequence[records.Job],
    tables: store.Tables = store.EVACUATIONS,
) -> list[Report]:
    moves: dict[str, list[records.Move]] = {job.id: [] for job in jobs}
    for move in store.moves_of(context, list(moves), tables):
        moves[move.job_id].append(move)
    return [(job, moves[job.id]) for job in jobs]


def find(
    context: types.Context, job_id: str,
    tables: store.Tables = store.EVACUATIONS,
) -> Report:
    job = store.get(context, job_id, tables)
    if job is None:
        raise exceptions.NotFound(
            f'{tables.job.KIND.title()} {job_id} could not be found.')
    return with_moves(context, [job], tables)[0]


def cancel(
    context: types.Context, job_id: str,
    tables: store.Tables = store.EVACUATIONS,
) -> Report:
    """Begin no more moves. Those under way are seen to their end."""
    try:
        skipped = store.cancel(context, job_id, CANCELLED, tables)
    except exceptions.Overtaken as error:
        job, _moves = find(context, job_id, tables)
        raise exceptions.JobEnded(
            f'{job.KIND.title()} {job.id} has already ended: it is '
            f'{job.status}.') from error
    job, moves = find(context, job_id, tables)
    if skipped and tables is store.EVACUATIONS:
        cell = cells.target(context, cell_of(context, job))
        notices.host_failed(cell, job)
        notices.about(cell, job, skipped)
    for move in skipped:
        notifications.about_server(context, job, move)
    notifications.about_job(context, job, moves)
    return job, moves

# SPDX-License-Identifier: Apache-2.0
"""Mend a row or a mapping that another writer has left half in the trash."""

from nova.compute import task_states
from nova.compute import vm_states
from oslo_log import log as logging

from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import delete as nova_delete
from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.trash import control
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import queries
from nova_lifecycle.trash import rules
from nova_lifecycle.trash import store

LOG = logging.getLogger(__name__)

#: Servers of a cell whose mappings one pass compares.
MAPPINGS_PER_PASS = 1000


def mend_row(context: types.Context, seen: rows.Seen) -> None:
    """Mend a server that is outside the trash, but still has a deadline."""
    instance = servers.load_unchanged(context, seen)
    record = control.read(instance)
    # Only a restore gives a server back what it has released.
    if record.deadline.ours and (record.release or (
        entry.INTERRUPTED in instance.system_metadata and
        action_log.is_untouched_since_delete(context, instance.uuid)
    )):
        _put_back(context, instance, record)
    else:
        _let_go(context, instance, record)


def _put_back(
    context: types.Context, instance: types.Instance, record: entry.Entry,
) -> None:
    LOG.warning('A task that the delete interrupted left the server %s; it '
                'goes back to the trash', instance.vm_state, instance=instance)
    record = control.with_grace(record)
    previous = rules.state_after_late_task(
        record.previous_state, instance.vm_state)
    # Its host powers it off, as it does any trashed guest that runs.
    values = ({'task_state': task_states.SOFT_DELETING}
              if record.release in (entry.WANTED, entry.LISTED)
              else {'vm_state': vm_states.SOFT_DELETED})
    servers.swap(
        context, instance, {**record.keys, entry.PREVIOUS_STATE: previous},
        deleted_at=record.deleted_at_column, **values)


def _let_go(
    context: types.Context, instance: types.Instance, record: entry.Entry,
) -> None:
    """Somebody may be using it, so it stays out."""
    values = {}
    if record.hostname:
        try:
            servers.check_hostname(context, instance, record.hostname)
            values['hostname'] = record.hostname
        except exceptions.Conflict:
            LOG.warning('Its hostname has been taken', instance=instance)
    servers.swap(context, instance, entry.NO_KEYS, deleted_at=None,
                 terminated_at=None, **values)
    _write_mapping(context, rows.Seen.of(instance), deleted=False)


def mend_mappings(context: types.Context, after_id: int) -> int:
    """Make ``queued_for_delete`` agree with the next servers of a cell.

    :returns: the ``after_id`` of the next pass.
    """
    page = queries.idle_after(context, after_id, MAPPINGS_PER_PASS)
    deleted = nova_delete.mappings_deleted(
        context, [seen.uuid for _id, seen in page])
    for _id, seen in page:
        trashed = seen.vm_state == vm_states.SOFT_DELETED
        if deleted.get(seen.uuid, trashed) != trashed:
            _write_mapping(context, seen, trashed)
    return page[-1][0] if len(page) == MAPPINGS_PER_PASS else 0


def drop_manifests(context: types.Context, after: str) -> str:
    """Drop the next manifests of a cell's servers that have been purged.

    :returns: the ``after`` of the next pass.
    """
    page = store.servers_with_manifests(
        context, context.cell_uuid, after, MAPPINGS_PER_PASS)
    if gone := page and set(page) - queries.existing(context, page):
        store.drop_manifests(context, gone)
    return page[-1] if len(page) == MAPPINGS_PER_PASS else ''


def _write_mapping(
    context: types.Context, seen: rows.Seen, deleted: bool,
) -> None:
    nova_delete.write_mapping(context, seen.uuid, deleted)
    # No transaction spans both databases: give way to a delete or a restore.
    current = servers.load(context, seen.uuid, ())
    if current is None or rows.Seen.of(current) != seen:
        nova_delete.write_mapping(
            context, seen.uuid, current is None or rules.counts_as_deleted(
                current.vm_state, current.task_state))

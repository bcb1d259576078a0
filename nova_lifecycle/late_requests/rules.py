# SPDX-License-Identifier: Apache-2.0
"""Which of Nova's compute RPCs a host may still run. Pure.

A request may have waited a day in a dead host's queue, or may come twice. It
carries the server as it was, and Nova acts on that copy.
"""

import dataclasses
import enum

from nova.compute import task_states

from nova_lifecycle import states


class Needs(enum.Flag):
    """What has to hold when the request arrives."""

    NOTHING = 0
    #: The server is on this host, and is not being evacuated from it.
    HERE = enum.auto()
    #: The server is not on this host.
    AWAY = enum.auto()
    #: The server still waits for the task that this very request began.
    TASK = enum.auto()
    #: The request's migration has the status that it was sent with.
    MIGRATION = enum.auto()
    #: No host has built the server.
    UNBUILT = enum.auto()
    #: The server is here or on no host, and nobody has called the delete off.
    DELETE = enum.auto()


READS = (
    'get_console_output', 'get_diagnostics', 'get_instance_diagnostics',
    'get_mks_console', 'get_rdp_console', 'get_serial_console',
    'get_spice_console', 'get_vnc_console', 'validate_console_port')

#: What only a server's own host runs. So it is for an RPC that we don't know.
OWN_HOST = {
    **dict.fromkeys((
        *READS, 'add_fixed_ip_to_instance', 'allow_share', 'attach_interface',
        'attach_volume', 'check_can_live_migrate_source', 'deny_share',
        'detach_interface', 'detach_volume', 'extend_volume',
        'inject_network_info', 'live_migration_abort',
        'live_migration_force_complete', 'power_update',
        'prep_snapshot_based_resize_at_source', 'quiesce_instance',
        'remove_fixed_ip_from_instance', 'reserve_block_device_name',
        'revert_snapshot_based_resize_at_dest', 'swap_volume',
        'trigger_crash_dump', 'unquiesce_instance', 'volume_snapshot_create',
        'volume_snapshot_delete',
    ), Needs.HERE),
    **dict.fromkeys((
        'backup_instance', 'pause_instance', 'reboot_instance',
        'rebuild_instance', 'rescue_instance', 'restore_instance',
        'resume_instance', 'set_admin_password', 'shelve_instance',
        'shelve_offload_instance', 'snapshot_instance', 'soft_delete_instance',
        'start_instance', 'stop_instance', 'suspend_instance',
        'unpause_instance', 'unrescue_instance',
    ), Needs.HERE | Needs.TASK),
    **dict.fromkeys((
        'finish_resize', 'live_migration', 'resize_instance', 'revert_resize',
    ), Needs.HERE | Needs.TASK | Needs.MIGRATION),
    'terminate_instance': Needs.DELETE,
}

#: Stands for ``rebuild_instance`` with ``recreate``.
EVACUATE = 'evacuate'

#: What a host may run for a server that is elsewhere.
ANY_HOST = {
    # These bring the server here.
    'build_and_run_instance': Needs.UNBUILT,
    'unshelve_instance': Needs.TASK,
    'prep_resize': Needs.TASK | Needs.MIGRATION,
    'finish_revert_resize': Needs.TASK | Needs.MIGRATION,
    # The destination swaps the migration's status before it does anything.
    EVACUATE: Needs.NOTHING,
    # These remove the copy that a move left here.
    'confirm_resize': Needs.MIGRATION,
    'drop_move_claim_at_destination': Needs.AWAY,
    'rollback_live_migration_at_destination': Needs.AWAY,
    'remove_volume_connection': Needs.NOTHING,
    # Calls in a live migration: they expire in the queue, and the source goes
    # on only if it is answered. By the last, the guest is here already.
    'check_can_live_migrate_destination': Needs.NOTHING,
    'pre_live_migration': Needs.NOTHING,
    'post_live_migration_at_destination': Needs.NOTHING,
    # Calls in a resize across cells, where each cell has a row of its own.
    'prep_snapshot_based_resize_at_dest': Needs.NOTHING,
    'finish_snapshot_based_resize_at_dest': Needs.NOTHING,
    'confirm_snapshot_based_resize_at_source': Needs.NOTHING,
    'finish_revert_snapshot_based_resize_at_source': Needs.NOTHING,
    # Both ends of a move wait for Neutron's events.
    'external_instance_event': Needs.NOTHING,
}

#: A conductor would claim room for these, or set the server to ERROR.
CONDUCTOR = dict.fromkeys((
    'live_migrate_instance', 'migrate_server', 'rebuild_instance',
    'unshelve_instance'), Needs.TASK)


def needs(method: str) -> Needs:
    return ANY_HOST.get(method, OWN_HOST.get(method, Needs.HERE))


@dataclasses.dataclass(frozen=True)
class Now:
    """The server when the request arrives."""

    host: str | None
    task_state: str | None
    launched: bool = True
    trashed: bool = False
    #: An evacuation from the host that has the request is under way.
    leaving: bool = False
    #: The names of the actions that began after the request's own.
    later_actions: frozenset[str] = frozenset()
    #: The name of the request's own action, if it is known.
    action: str | None = None


def why_drop(
    needed: Needs, host: str | None, sent_task: str | None, now: Now | None,
) -> str | None:
    """Say why a host must not run a request; None if it may.

    :param host: None for a conductor.
    :param now: None if the server is deleted.
    """
    if now is None:
        # Nova's own code cleans up after a delete; the rest would make guests.
        wanted = needed & (Needs.HERE | Needs.TASK)
        return 'it is deleted' if wanted else None
    here = now.host == host and not now.leaving
    if Needs.DELETE in needed:
        if now.host and not here:
            return 'it has left this host'
        if now.task_state != task_states.DELETING and now.later_actions:
            return 'its delete was called off'
    if Needs.HERE in needed and not here:
        return 'it has left this host'
    if Needs.AWAY in needed and now.host == host:
        return 'it has come to this host since'
    if Needs.UNBUILT in needed and (now.host or now.launched):
        return 'it has been built already'
    if Needs.TASK in needed and (
            now.task_state != sent_task or now.action in now.later_actions):
        return 'it no longer waits for this request'
    # An offload in the trash has the same tasks, but sends no such request.
    if Needs.TASK in needed and now.trashed and (
            sent_task in states.SHELVE_TASKS):
        return 'it is in the trash'
    return None

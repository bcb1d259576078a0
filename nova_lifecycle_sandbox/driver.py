# SPDX-License-Identifier: Apache-2.0
"""A fake hypervisor whose guests have disks that can be lost.

It follows the libvirt driver wherever a server's data or power is at stake.
A guest is a file that holds its power state, so it outlives nova-compute.
"""

from __future__ import annotations

import json
import pathlib
import queue
import shutil
import time
import typing as ty
import uuid

from nova.api.metadata import base as metadata
from nova.compute import power_state
from nova.compute import task_states
import nova.conf
from nova import exception
from nova.image import glance
from nova import objects
from nova.virt import configdrive
from nova.virt import fake
from nova.virt import hardware
from nova.virt import node
from oslo_config import cfg
from oslo_utils import strutils

from nova_lifecycle_sandbox import disk
from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import power

CONF = nova.conf.CONF
CONF.register_opts([
    cfg.BoolOpt(
        'shared_storage', default=True,
        help='Keep disks where every host can reach them.'),
    cfg.FloatOpt(
        'spawn_delay', default=0, min=0,
        help='Seconds that it takes to create a guest.'),
    cfg.FloatOpt(
        'live_migration_time', default=0, min=0,
        help="Seconds that it takes to copy a guest's memory."),
], group='sandbox')

# In a flavor's extra specs: keep the disk on the host, whatever the option.
LOCAL_DISK_SPEC = 'sandbox:local_disk'
# Likewise, in place of the option.
MIGRATION_TIME_SPEC = 'sandbox:live_migration_time'

Any = ty.Any


class FileDriver(fake.FakeDriver):
    """Keeps each guest, and each guest's disk, as a file."""

    def __init__(self, virtapi: Any, read_only: bool = False) -> None:
        super().__init__(virtapi, read_only)
        self._images = glance.API()
        self._shared = pathlib.Path(CONF.instances_path)
        self._local = pathlib.Path(CONF.state_path, 'instances')
        self._guests = pathlib.Path(CONF.state_path, 'guests')
        self._guests.mkdir(exist_ok=True)
        # For each guest that is leaving: True completes it, False aborts it.
        self._verdicts: dict[str, queue.SimpleQueue[bool]] = {}

    # The host

    def get_nodenames_by_uuid(self, refresh: bool = False) -> dict[str, str]:
        return {node.get_local_node_uuid(): CONF.host}

    def get_available_resource(self, nodename: str) -> dict[str, Any]:
        return dict(super().get_available_resource(nodename),
                    uuid=node.get_local_node_uuid(),
                    disk_available_least=None)

    def get_host_ip_addr(self) -> str:
        return str(CONF.my_ip)

    def list_instance_uuids(self) -> list[str]:
        return [path.name for path in self._guests.glob('[!.]*')]

    def list_instances(self) -> list[str]:
        guests = map(self._guest, self.list_instance_uuids())
        return [guest['name'] for guest in guests if guest]

    def instance_exists(self, instance: objects.Instance) -> bool:
        return self._guest(instance.uuid) is not None

    # Guests

    def _guest(self, server_id: str) -> Any:
        try:
            return json.loads((self._guests / server_id).read_text())
        except FileNotFoundError:
            return None

    def _state(self, instance: objects.Instance) -> int:
        if guest := self._guest(instance.uuid):
            return int(guest['state'])
        raise exception.InstanceNotFound(instance_id=instance.uuid)

    def _define(self, instance: objects.Instance, state: int) -> None:
        layout.write_atomically(
            self._guests / instance.uuid,
            json.dumps({'name': instance.name, 'state': state,
                        'on': state != power_state.SHUTDOWN}))

    def _undefine(self, instance: objects.Instance) -> None:
        (self._guests / instance.uuid).unlink(missing_ok=True)

    def _set_state(self, instance: objects.Instance, state: int) -> None:
        self._state(instance)
        self._define(instance, state)

    def _launch(self, instance: objects.Instance, power_on: bool) -> None:
        files = self._files(instance)
        if not files.disk.exists():
            raise exception.DiskNotFound(location=files.disk)
        if power_on:
            files.boot()
        self._define(
            instance,
            power_state.RUNNING if power_on else power_state.SHUTDOWN)

    def get_info(
        self, instance: objects.Instance, use_cache: bool = True,
    ) -> hardware.InstanceInfo:
        return hardware.InstanceInfo(state=self._state(instance))

    def get_console_output(
        self, context: Any, instance: objects.Instance,
    ) -> str:
        self._state(instance)
        return self._files(instance).console()

    # Disks

    def _files(self, instance: objects.Instance) -> disk.GuestFiles:
        # Where the files are counts first: a resize changes the flavor.
        for storage in (self._local, self._shared):
            if (storage / instance.uuid).exists():
                return disk.GuestFiles(storage / instance.uuid)
        local = not CONF.sandbox.shared_storage or strutils.bool_from_string(
            instance.flavor.extra_specs.get(LOCAL_DISK_SPEC))
        return disk.GuestFiles(
            (self._local if local else self._shared) / instance.uuid)

    def instance_on_disk(self, instance: objects.Instance) -> bool:
        return self._files(instance).disk.exists()

    def check_instance_shared_storage_local(
        self, context: Any, instance: objects.Instance,
    ) -> dict[str, str]:
        files = self._files(instance)
        files.directory.parent.mkdir(exist_ok=True)
        probe = files.directory.with_name(f'.probe-{uuid.uuid4().hex}')
        probe.touch()
        return {'filename': str(probe)}

    def check_instance_shared_storage_remote(
        self, context: Any, data: dict[str, str],
    ) -> bool:
        probe = pathlib.Path(data['filename'])
        return probe.parent in (self._shared, self._local) and probe.exists()

    def check_instance_shared_storage_cleanup(
        self, context: Any, data: dict[str, str],
    ) -> None:
        pathlib.Path(data['filename']).unlink(missing_ok=True)

    def _download(self, context: Any, image_id: str) -> bytes:
        start = b''
        for chunk in self._images.download(context, image_id):
            start = (start + chunk)[:disk.MAX_SIZE]
        return start

    def _write_config_drive(
        self,
        path: pathlib.Path,
        instance: objects.Instance,
        network_info: Any,
    ) -> None:
        content = metadata.InstanceMetadata(
            instance, network_info=network_info)
        path.write_bytes(content.lookup('/openstack/latest/meta_data.json'))

    def spawn(
        self, context: Any, instance: objects.Instance, image_meta: Any,
        injected_files: Any, admin_password: Any, allocations: Any,
        network_info: Any = None, block_device_info: Any = None,
        power_on: bool = True, accel_info: Any = None,
    ) -> None:
        for vif in network_info or []:
            vif.fixed_ips()  # Waits for Neutron, and raises its errors.
        time.sleep(CONF.sandbox.spawn_delay)
        files = self._files(instance)
        if not files.disk.exists():
            # In an unshelve, image_ref names the snapshot for the moment.
            files.create_disk(self._download(context, instance.image_ref))
        if configdrive.required_by(instance):
            self._write_config_drive(
                files.config_drive, instance, network_info)
        self._launch(instance, power_on)

    def snapshot(
        self, context: Any, instance: objects.Instance, image_id: str,
        update_task_state: Any,
    ) -> None:
        if not self.instance_exists(instance):
            raise exception.InstanceNotRunning(instance_id=instance.uuid)
        update_task_state(task_state=task_states.IMAGE_PENDING_UPLOAD)
        update_task_state(task_state=task_states.IMAGE_UPLOADING,
                          expected_state=task_states.IMAGE_PENDING_UPLOAD)
        with self._files(instance).disk.open('rb') as data:
            self._images.update(
                context, image_id,
                {'disk_format': 'raw', 'container_format': 'bare'}, data)

    def destroy(
        self, context: Any, instance: objects.Instance, network_info: Any,
        block_device_info: Any = None, destroy_disks: bool = True,
        destroy_secrets: bool = True,
    ) -> None:
        self.cleanup(context, instance, network_info,
                     destroy_disks=destroy_disks)

    def cleanup(
        self, context: Any, instance: objects.Instance, network_info: Any,
        block_device_info: Any = None, destroy_disks: bool = True,
        migrate_data: Any = None, destroy_vifs: bool = True,
        destroy_secrets: bool = True,
    ) -> None:
        self._undefine(instance)
        if destroy_disks:
            self._files(instance).delete()

    # Power

    def power_off(
        self, instance: objects.Instance, timeout: int = 0,
        retry_interval: int = 0,
    ) -> None:
        if self.instance_exists(instance):
            self._define(instance, power_state.SHUTDOWN)

    def power_on(
        self, context: Any, instance: objects.Instance, *args: Any,
        **kwargs: Any,
    ) -> None:
        self._launch(instance, power_on=True)

    reboot = power_on
    resume_state_on_host_boot = power_on

    def soft_delete(self, instance: objects.Instance) -> None:
        raise NotImplementedError()  # Nova then powers the guest off.

    def restore(self, instance: objects.Instance) -> None:
        raise NotImplementedError()  # Nova then powers the guest on.

    def pause(self, instance: objects.Instance) -> None:
        self._set_state(instance, power_state.PAUSED)

    def unpause(self, instance: objects.Instance) -> None:
        self._set_state(instance, power_state.RUNNING)

    def suspend(self, context: Any, instance: objects.Instance) -> None:
        self._set_state(instance, power_state.SHUTDOWN)

    def resume(
        self, context: Any, instance: objects.Instance, *args: Any,
        **kwargs: Any,
    ) -> None:
        # libvirt makes a missing guest anew, which then boots from its disk.
        if self.instance_exists(instance):
            self._define(instance, power_state.RUNNING)
        else:
            self._launch(instance, power_on=True)

    def rescue(
        self, context: Any, instance: objects.Instance, network_info: Any,
        image_meta: Any, *args: Any, **kwargs: Any,
    ) -> None:
        files = self._files(instance)
        if configdrive.required_by(instance):
            self._write_config_drive(
                files.rescue_config_drive, instance, network_info)
        files.boot_rescue()
        self._define(instance, power_state.RUNNING)

    def unrescue(self, context: Any, instance: objects.Instance) -> None:
        self._files(instance).rescue_config_drive.unlink(missing_ok=True)
        self._launch(instance, power_on=True)

    # Ports: there is nothing to plug them into.

    def attach_interface(self, *args: Any, **kwargs: Any) -> None:
        pass

    detach_interface = attach_interface

    # Moves

    def migrate_disk_and_power_off(
        self, context: Any, instance: objects.Instance, *args: Any,
        **kwargs: Any,
    ) -> str:
        self.power_off(instance)
        return self._files(instance).disk.read_text()

    def finish_migration(
        self, context: Any, migration: objects.Migration,
        instance: objects.Instance, disk_info: str, network_info: Any,
        image_meta: Any, resize_instance: bool, allocations: Any,
        block_device_info: Any = None, power_on: bool = True,
        share_info: Any = None,
    ) -> None:
        files = self._files(instance)
        if not files.disk.exists():
            files.create_disk(disk_info.encode())
        self.spawn(context, instance, image_meta, None, None, allocations,
                   network_info, power_on=power_on)

    def confirm_migration(
        self, context: Any, migration: objects.Migration,
        instance: objects.Instance, network_info: Any,
    ) -> None:
        if migration.source_compute != migration.dest_compute:
            self._undefine(instance)
            disk.GuestFiles(self._local / instance.uuid).delete()

    def finish_revert_migration(
        self, context: Any, instance: objects.Instance, network_info: Any,
        migration: objects.Migration, block_device_info: Any = None,
        power_on: bool = True, share_info: Any = None,
    ) -> None:
        self._launch(instance, power_on)

    def check_can_live_migrate_destination(
        self, context: Any, instance: objects.Instance, src_compute_info: Any,
        dst_compute_info: Any, block_migration: bool | None = False,
        disk_over_commit: bool | None = False,
    ) -> Any:
        shared = self.instance_on_disk(instance)
        if block_migration == shared:
            raise exception.MigrationPreCheckError(reason=(
                'Block migration is not for shared storage.' if shared else
                'A disk that is not shared needs block migration.'))
        data = super().check_can_live_migrate_destination(
            context, instance, src_compute_info, dst_compute_info, not shared,
            disk_over_commit)
        data.is_shared_block_storage = data.is_shared_instance_path = shared
        return data

    def _copy_memory(self, instance: objects.Instance) -> bool:
        """Take the time that it would, and return False if aborted."""
        seconds = float(instance.flavor.extra_specs.get(
            MIGRATION_TIME_SPEC, CONF.sandbox.live_migration_time))
        verdict = self._verdicts[instance.uuid] = queue.SimpleQueue()
        try:
            return verdict.get(timeout=seconds)
        except queue.Empty:
            return True
        finally:
            del self._verdicts[instance.uuid]

    def _hand_over(self, instance: objects.Instance, dest: str) -> bool:
        """Move the guest in one step, if the destination is there."""
        paths = layout.Layout('.')
        supply = power.Supply(paths, dest)
        with supply.switching():
            if not supply.is_on() or paths.partition_mark(dest).exists():
                return False
            if (local := self._local / instance.uuid).exists():
                shutil.copytree(
                    local, paths.host_state(dest) / 'instances' / local.name,
                    dirs_exist_ok=True)
            (self._guests / instance.uuid).rename(
                paths.guests(dest) / instance.uuid)
        return True

    def live_migration(
        self, context: Any, instance: objects.Instance, dest: str,
        post_method: Any, recover_method: Any, block_migration: bool = False,
        migrate_data: Any = None,
    ) -> None:
        if not self._copy_memory(instance):
            recover_method(context, instance, dest, migrate_data,
                           migration_status='cancelled')
        elif (self._state(instance) != power_state.SHUTDOWN and
              self._hand_over(instance, dest)):
            post_method(context, instance, dest, block_migration, migrate_data)
        else:
            recover_method(context, instance, dest, migrate_data)

    def post_live_migration_at_destination(
        self, *args: Any, **kwargs: Any,
    ) -> None:
        """Do nothing: the guest has arrived already."""

    def live_migration_force_complete(
        self, instance: objects.Instance,
    ) -> None:
        if verdict := self._verdicts.get(instance.uuid):
            verdict.put(True)

    def live_migration_abort(self, instance: objects.Instance) -> None:
        if verdict := self._verdicts.get(instance.uuid):
            verdict.put(False)

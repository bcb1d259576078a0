# SPDX-License-Identifier: Apache-2.0
"""A fake hypervisor whose disks have contents that a test can lose."""

import collections
import threading

from nova.compute import power_state
from nova.compute import utils as compute_utils
from nova import exception
from nova import objects
from nova.virt import fake


class Storage:
    """What the hosts of one test have on disk, and what they did."""

    def __init__(self):
        self.shared = True
        self.disks = {}
        #: The keys of disks that a resize has renamed, to keep for a revert.
        self.set_aside = set()
        self.snapshots = {}
        #: For each server, the host of each boot.
        self.boots = collections.defaultdict(list)
        #: The hosts that have signed their instances folder.
        self.users = set()
        self.drivers = {}
        #: Gets a server's id as its memory is copied. False aborts that.
        self.converges = lambda uuid: True
        #: The same, between the guest's switch and Nova's record of that.
        self.after_switch = lambda uuid: None
        self.aborted = collections.defaultdict(threading.Event)

    def sharers(self):
        return self.users if self.shared else set()

    def key(self, host, uuid):
        return (None if self.shared else host, uuid)


class DiskDriver(fake.FakeDriver):
    """Behaves as libvirt does wherever that decides whether data survives."""

    vcpus = 16
    memory_mb = 16384
    local_gb = 1000

    storage = None

    def init_host(self, host):
        super().init_host(host)
        self.storage.drivers[host] = self

    def get_volume_connector(self, instance):
        return {**super().get_volume_connector(instance), 'host': self._host}

    def _key(self, instance):
        return self.storage.key(self._host, instance.uuid)

    def instance_on_disk(self, instance):
        key = self._key(instance)
        return key in self.storage.disks and key not in self.storage.set_aside

    def spawn(self, context, instance, image_meta, injected_files,
              admin_password, allocations, network_info=None,
              block_device_info=None, power_on=True, accel_info=None):
        super().spawn(
            context, instance, image_meta, injected_files, admin_password,
            allocations, network_info, block_device_info, power_on, accel_info)
        if self._key(instance) in self.storage.set_aside:
            self._delete_disk(instance)
        if not compute_utils.is_volume_backed_instance(context, instance):
            self.storage.disks.setdefault(
                self._key(instance),
                self.storage.snapshots.get(instance.image_ref, 'fresh'))
        if power_on:
            self.storage.boots[instance.uuid].append(self._host)

    def snapshot(self, context, instance, image_id, update_task_state):
        super().snapshot(context, instance, image_id, update_task_state)
        self.storage.snapshots[image_id] = self.storage.disks.get(
            self._key(instance))

    def destroy(self, context, instance, network_info, block_device_info=None,
                destroy_disks=True, destroy_secrets=True):
        super().destroy(context, instance, network_info, block_device_info)
        if destroy_disks:
            self._delete_disk(instance)

    def _delete_disk(self, instance):
        self.storage.disks.pop(self._key(instance), None)
        self.storage.set_aside.discard(self._key(instance))

    def check_instance_shared_storage_local(self, context, instance):
        return {'source': self._host}

    def check_instance_shared_storage_remote(self, context, data):
        return self.storage.shared

    def migrate_disk_and_power_off(self, context, instance, *args, **kwargs):
        self.power_off(instance)
        migration = objects.Migration.get_by_id(
            context, instance.migration_context.migration_id)
        source = self._key(instance)
        dest = self.storage.key(migration.dest_compute, instance.uuid)
        if source != dest and source in self.storage.disks:
            self.storage.disks[dest] = self.storage.disks[source]
            self.storage.set_aside = self.storage.set_aside - {dest} | {source}

    def finish_revert_migration(self, context, instance, *args, **kwargs):
        self.storage.set_aside.discard(self._key(instance))
        super().finish_revert_migration(context, instance, *args, **kwargs)

    def confirm_migration(self, context, migration, instance, network_info):
        if migration.source_compute != migration.dest_compute:
            self.destroy(context, instance, network_info,
                         destroy_disks=not self.storage.shared)

    def check_can_live_migrate_destination(self, *args, **kwargs):
        data = super().check_can_live_migrate_destination(*args, **kwargs)
        data.is_shared_instance_path = data.is_shared_block_storage = (
            self.storage.shared)
        data.block_migration = not self.storage.shared
        return data

    def check_can_live_migrate_source(self, context, instance, data, *args):
        self.get_info(instance)
        return data

    def live_migration(self, context, instance, dest, post_method,
                       recover_method, block_migration=False,
                       migrate_data=None):
        storage, uuid = self.storage, instance.uuid
        storage.aborted.pop(uuid, None)
        if not (storage.converges(uuid) and self.is_running(uuid)):
            recover_method(
                context, instance, dest, migrate_data, migration_status=(
                    'cancelled' if uuid in storage.aborted else 'failed'))
            return
        there, state = storage.drivers[dest], self.instances[uuid].state
        if self._key(instance) in storage.disks:
            storage.disks[there._key(instance)] = (
                storage.disks[self._key(instance)])
            storage.set_aside.discard(there._key(instance))
        fake.FakeDriver.destroy(self, context, instance, None)
        fake.FakeDriver.spawn(there, context, instance, None, None, None, None)
        there.instances[uuid].state = state
        storage.after_switch(uuid)
        post_method(context, instance, dest, block_migration, migrate_data)

    def live_migration_abort(self, instance):
        self.storage.aborted[instance.uuid].set()

    def post_live_migration_at_destination(self, *args, **kwargs):
        """The guest runs on; the fake would boot it."""

    def cleanup(self, context, instance, network_info, block_device_info=None,
                destroy_disks=True, **kwargs):
        super().cleanup(context, instance, network_info)
        if destroy_disks:
            self._delete_disk(instance)

    def power_off(self, instance, timeout=0, retry_interval=0):
        if instance.uuid in self.instances:
            super().power_off(instance, timeout, retry_interval)

    def power_on(self, context, instance, network_info,
                 block_device_info=None, accel_info=None, share_info=None):
        self._launch(context, instance)
        self.storage.boots[instance.uuid].append(self._host)

    def _launch(self, context, instance, *args, **kwargs):
        """libvirt makes a missing guest anew, but not a missing disk."""
        if not (self._key(instance) in self.storage.disks or
                compute_utils.is_volume_backed_instance(context, instance)):
            raise exception.DiskNotFound(location=instance.uuid)
        self.storage.set_aside.discard(self._key(instance))
        if instance.uuid not in self.instances:
            super().spawn(context, instance, None, None, None, None)
        self.instances[instance.uuid].state = power_state.RUNNING

    reboot = resume = rescue = resume_state_on_host_boot = _launch

    def _set_state(self, instance, state):
        if instance.uuid not in self.instances:
            raise exception.InstanceNotFound(instance_id=instance.uuid)
        self.instances[instance.uuid].state = state

    def pause(self, instance):
        self._set_state(instance, power_state.PAUSED)

    def unpause(self, instance):
        self._set_state(instance, power_state.RUNNING)

    def suspend(self, context, instance):
        self._set_state(instance, power_state.SHUTDOWN)

    def unrescue(self, context, instance):
        self._set_state(instance, power_state.RUNNING)

    def soft_delete(self, instance):
        raise NotImplementedError()

    def restore(self, instance):
        raise NotImplementedError()

    def is_running(self, uuid):
        return (uuid in self.instances and
                self.instances[uuid].state != power_state.SHUTDOWN)

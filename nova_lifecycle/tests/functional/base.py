# SPDX-License-Identifier: Apache-2.0
"""The cloud that functional tests run on."""

import contextlib
import datetime
import itertools
import os
import time
from unittest import mock

import fixtures
from nova import context as nova_context
from nova import objects
from nova.tests import fixtures as nova_fixtures
from nova.tests.functional.api import client
from nova.tests.functional import integrated_helpers
from oslo_serialization import jsonutils
from oslo_utils import timeutils

from nova_lifecycle.api import microversion
from nova_lifecycle import testing
from nova_lifecycle.tests.functional import driver
from nova_lifecycle.tests.functional import fast_api
from nova_lifecycle.tests.functional import fast_sqlite
from nova_lifecycle.tests.functional import wire

HOUR = 3600
DAY = 24 * HOUR
HOST = 'OS-EXT-SRV-ATTR:host'
TASK_STATE = 'OS-EXT-STS:task_state'
IMAGE = '155d900f-4e14-4e4c-a73d-069cbf4541e6'
OTHER_PROJECT = 'a1b2c3d4e5f60718293a4b5c6d7e8f90'
VERSION_HEADER = {microversion.HEADER: '1.0'}
LATEST = {microversion.HEADER: 'latest'}

# Only a failing test waits this long.
PATIENCE = 60

# Leaves the plugin off, to show which tests stock Nova fails.
STOCK = bool(os.environ.get('LIFECYCLE_TEST_STOCK'))


class LifecycleTestCase(integrated_helpers._IntegratedTestBase):
    """Nova's services with the plugin on, and casts that are asynchronous.

    ``self.api`` is a member, ``self.other_api`` a member of another project.
    """

    CAST_AS_CALL = False
    microversion = 'latest'

    #: Host names, or a dict of host names to cell names.
    HOSTS = ('host1', 'host2')
    SHARED_STORAGE = True
    DRIVER = driver.DiskDriver
    PLUGIN = not STOCK

    def setUp(self):
        self.useFixture(fast_sqlite.FastSQLiteFixture())
        self.useFixture(fast_api.FastAPIFixture())
        self.wire = self.useFixture(wire.Wire())
        super().setUp()
        # Nova wakes each idle thread 100 times a second, to end it quickly.
        # Until the test ends, that only starves a busy machine.
        self.stub_out('futurist._thread.ThreadWorker.MAX_IDLE_FOR', 0.2)

    def _setup_services(self):
        # A host is down only when a test says so, however far the clock moves.
        self.flags(reclaim_instance_interval=DAY, service_down_time=10**9)
        self.flags(instances=-1, cores=-1, ram=-1, group='quota')
        # Checking Nova's own replies takes a third of a test's time.
        self.flags(response_validation='ignore', group='api')
        self.storage = driver.Storage()
        self.storage.shared = self.SHARED_STORAGE
        self.stub_out('nova_lifecycle.adapters.nova.storage.register_use',
                      self.storage.users.add)
        self.stub_out('nova.virt.storage_users.get_storage_users',
                      lambda folder: self.storage.sharers())
        self.useFixture(
            fixtures.MockPatchObject(self.DRIVER, 'storage', self.storage))
        self.useFixture(fixtures.MonkeyPatch(
            'nova.virt.driver.load_compute_driver',
            lambda virtapi, *args: self.DRIVER(virtapi)))
        self.useFixture(fixtures.MockPatch(
            'nova.api.openstack.identity.verify_project_id'))
        # CinderFixture leaves this one call to a real Cinder.
        self.deleted_volumes = []
        self.useFixture(fixtures.MockPatch(
            'nova.volume.cinder.API.delete',
            side_effect=lambda context, id: self.deleted_volumes.append(id)))
        cinder = self.useFixture(
            fixtures.MockPatch('nova.volume.cinder.cinderclient')).mock
        cinder.return_value.attachments.list = self._list_attachments
        if self.PLUGIN:
            self.lifecycle = self.useFixture(testing.LifecycleFixture())
        else:
            self.useFixture(testing.InstalledNovaFixture())
        super()._setup_services()
        self.ctxt = nova_context.get_admin_context()
        self.other_api = client.TestOpenStackClient(
            'other', self.api_fixture.base_url, project_id=OTHER_PROJECT,
            roles=['reader', 'member'])
        self.other_api.microversion = self.microversion
        self.flavor = self._create_flavor(
            vcpu=1, memory_mb=512, disk=1, ephemeral=0)

    def _list_attachments(self, search_opts):
        attachments = self.cinder.volume_to_attachment[
            search_opts['volume_id']]
        return [mock.Mock(id=each['id']) for each in attachments.values()
                if each['instance_uuid'] == search_opts['instance_id']]

    def _setup_compute_service(self):
        cells = self.HOSTS if isinstance(self.HOSTS, dict) else {}
        for host in self.HOSTS:
            self._start_compute(host, cell_name=cells.get(host))

    # The REST API

    def request(self, method, path, body=None, api=None, headers=None):
        return (api or self.admin_api).api_request(
            path.lstrip('/'), method=method, headers=dict(headers or {}),
            body=None if body is None else jsonutils.dumps(body))

    def call(self, method, path, body=None, status=None, **kwargs):
        """Return the body of a response that has the status, or any 2xx."""
        response = self.request(method, path, body, **kwargs)
        if status is None:
            self.assertTrue(response.ok, response.text)
        else:
            self.assertEqual(status, response.status_code, response.text)
        return response.json() if response.content else None

    def refused(self, status, method, path, body=None, **kwargs):
        """Return the message of an error that has the status."""
        (fault,) = self.call(method, path, body, status, **kwargs).values()
        return fault['message']

    def act(self, server, action, body=None, status=None, api=None, **kwargs):
        """Post an action as the member, and return the response's body."""
        return self.call(
            'POST', f'servers/{server["id"]}/action', {action: body}, status,
            api=api or self.api, **kwargs)

    def show(self, server):
        return self.call('GET', f'servers/{server["id"]}')['server']

    def ours(self, method, server, path='', body=None, status=None, api=None):
        """Call ``/os-lifecycle/servers/{id}`` as the member."""
        return self.call(
            method, f'os-lifecycle/servers/{server["id"]}{path}', body, status,
            api=api or self.api, headers=LATEST)

    def settings(self, server, status=None, api=None, **values):
        """Read or change them. For an error's status, return the fault."""
        (reply,) = self.ours(
            'PUT' if values else 'GET', server, '',
            {'server': values} if values else None, status, api).values()
        return reply

    def exists(self, server):
        return self.request('GET', f'servers/{server["id"]}').ok

    def boot(self, host=None, api=None, hints=None, **fields):
        """Boot a server with no network, and write its id on its disk."""
        body = {'server': {
            'name': 'web', 'imageRef': IMAGE, 'flavorRef': self.flavor,
            'networks': 'none', **fields}}
        if host:
            body['server']['host'] = host
        if hints:
            body['os:scheduler_hints'] = hints
        api = api or (self.admin_api if host else self.api)
        server = self.wait(
            self.call('POST', 'servers', body, api=api)['server'], 'ACTIVE')
        key = self.storage.key(server[HOST], server['id'])
        if key in self.storage.disks:
            self.storage.disks[key] = server['id']
        return server

    def boot_with_port(self, **kwargs):
        return self.boot(
            networks=[{'uuid': self.neutron.network_1['id']}], **kwargs)

    def boot_from_volume(self, delete_on_termination=True, **kwargs):
        return self.boot(imageRef='', block_device_mapping_v2=[{
            'source_type': 'volume', 'destination_type': 'volume',
            'uuid': nova_fixtures.CinderFixture.IMAGE_BACKED_VOL,
            'boot_index': 0, 'delete_on_termination': delete_on_termination,
        }], **kwargs)

    def server_group(self, policy):
        """Create a group, and return the scheduler hints that join it."""
        group = self.call(
            'POST', 'os-server-groups',
            {'server_group': {'name': policy, 'policy': policy}}, api=self.api)
        return {'group': group['server_group']['id']}

    # Waiting

    def until(self, condition, what='the condition'):
        deadline = time.monotonic() + PATIENCE
        pauses = itertools.chain((0.02, 0.04, 0.08), itertools.repeat(0.12))
        while not (result := condition()):
            if time.monotonic() > deadline:
                self.fail(f'Timed out waiting for {what}')
            # Each look takes the processor from what it waits for.
            time.sleep(next(pauses))
        return result

    def wait(self, server, status):
        """Wait for a status with no task, and return the admin's view."""
        def there():
            instance = self.instance(server)
            if instance is None or instance.task_state:
                return None
            shown = self.show(server)
            if (shown['status'], shown[TASK_STATE]) == (status, None):
                return shown
        return self.until(there, f'{server["id"]} to be {status}')

    def wait_gone(self, server):
        self.until(lambda: not self.exists(server), f'{server["id"]} to go')

    def instance(self, server):
        """Read the server's row; None if it has none."""
        mapping = objects.InstanceMapping.get_by_instance_uuid(
            self.ctxt, server['id'])
        if mapping.cell_mapping is None:
            return None
        context = nova_context.get_admin_context()
        nova_context.set_target_cell(context, mapping.cell_mapping)
        found = objects.InstanceList.get_by_filters(
            context,
            {'uuid': server['id'], 'deleted': False, 'soft_deleted': True},
            expected_attrs=[])
        return found[0] if found else None

    # Time, workers and hosts

    def advance(self, seconds):
        """Stop the clock, this much later."""
        later = timeutils.utcnow() + datetime.timedelta(seconds=seconds)
        aware = later.replace(tzinfo=datetime.UTC)

        def utcnow(with_timezone=False):
            return aware if with_timezone else later

        utcnow.override_time = None  # Nova 33's oslo.utils reads this.
        self.stub_out('oslo_utils.timeutils.utcnow', utcnow)

    def run_workers(self):
        """Run what would purge: our workers, and Nova's own task."""
        if self.PLUGIN:
            self.lifecycle.run_workers(raise_on_error=True)
        for host, compute in self.computes.items():
            if compute.rpcserver._started:
                context = nova_context.get_admin_context()
                nova_context.set_target_cell(
                    context, self.host_mappings[host].cell_mapping)
                compute.manager._reclaim_queued_deletes(context)

    def driver(self, host):
        return self.computes[host].manager.driver

    def force_down(self, host, down=True):
        (service,) = self.call(
            'GET', f'os-services?binary=nova-compute&host={host}')['services']
        self.call('PUT', f'os-services/{service["id"]}', {'forced_down': down})

    def fail_host(self, host):
        """Stop the host's service, and mark it forced down."""
        self.computes[host].stop()
        self.force_down(host)

    def restart_host(self, host):
        """Restart the host's service; its guests stay as they were."""
        self.computes[host] = self.restart_compute_service(self.computes[host])

    def recover_host(self, host):
        self.restart_host(host)
        self.force_down(host, down=False)

    @staticmethod
    def failing(target, error):
        """Make a function raise, even one that a fixture has mocked."""
        return mock.patch(target, mock.Mock(side_effect=error))

    @contextlib.contextmanager
    def lost_cast(self, method):
        """Drop calls to a method of the compute RPC API."""
        with mock.patch(f'nova.compute.rpcapi.ComputeAPI.{method}') as cast:
            yield cast

    # What a server holds

    def allocations(self, server):
        return self._get_allocations_by_server_uuid(server['id'])

    def ports(self, server):
        return self.neutron.list_ports(
            is_admin=True, device_id=server['id'])['ports']

    def disk(self, server):
        """Return what is on the server's root disk; None if it has none."""
        return self.storage.disks.get(
            self.storage.key(self.show(server)[HOST], server['id']))

    def assert_disk_whole(self, server):
        self.assertEqual(server['id'], self.disk(server))

    def running_on(self, server):
        return [host for host in self.computes
                if self.driver(host).is_running(server['id'])]

    def events(self, prefix='lifecycle.'):
        return [event for event in self.notifier.versioned_notifications
                if event['event_type'].startswith(prefix)]

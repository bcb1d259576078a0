# SPDX-License-Identifier: Apache-2.0
"""What the tests of stop and offload share."""

import contextlib
import threading
from unittest import mock

import fixtures
from nova import exception
from nova.tests.functional.api import client

from nova_lifecycle.tests.functional import base

HOST = base.HOST
TASK_STATE = base.TASK_STATE
ZONE = 'OS-EXT-AZ:availability_zone'
OFFLOADED = 'SHELVED_OFFLOADED'
MODE = 'lifecycle:mode'
ACCEPT_LOSS = 'lifecycle:accept_loss'


class Killed(BaseException):
    """Ends a service's thread, past every ``except Exception``."""


class StrictGlance(fixtures.Fixture):
    """Makes GlanceFixture honour ``protected``, and want a token."""

    def __init__(self, glance):
        super().__init__()
        self.glance = glance
        self.needs_token = False

    def _setUp(self):
        for name in ('show', 'create', 'update', 'delete'):
            self.useFixture(fixtures.MockPatchObject(
                self.glance, name,
                self._strict(name, getattr(self.glance, name))))

    def _strict(self, name, method):
        def call(context, image, *args, **kwargs):
            if self.needs_token and context and not context.project_id:
                raise exception.ImageNotAuthorized(image_id=image)
            if name == 'delete' and self.glance.images.get(image, {}).get(
                    'protected'):
                raise exception.ImageNotAuthorized(image_id=image)
            return method(context, image, *args, **kwargs)
        return call


class PowerMixin:
    """Steps of a test, for any base class that has the REST helpers."""

    def stop(self, server, mode='offload', action='os-stop', status=202,
             accept_loss=False, **kwargs):
        options = {MODE: mode, **({ACCEPT_LOSS: True} if accept_loss else {})}
        return self.act(server, action, options, status,
                        headers=base.VERSION_HEADER, **kwargs)

    def stop_refused(self, status, server, **kwargs):
        (fault,) = self.stop(server, status=status, **kwargs).values()
        return fault['message']

    def wait_offloaded(self, server):
        self.wait(server, OFFLOADED)
        self.until(lambda: not self.instance(server).host, 'the host to go')

    def offload(self, server, **kwargs):
        self.stop(server, **kwargs)
        self.wait_offloaded(server)
        return server

    def start(self, server, action='os-start', **kwargs):
        self.act(server, action, status=202, **kwargs)
        return self.wait(server, 'ACTIVE')


class PowerTestCase(PowerMixin, base.LifecycleTestCase):

    # So that only the snapshot can carry a disk to another host.
    SHARED_STORAGE = False

    def setUp(self):
        super().setUp()
        self.strict_glance = self.useFixture(StrictGlance(self.glance))
        self.first_images = set(self.glance.images)

    def snapshots(self):
        return [image for image in list(self.glance.images.values())
                if image['id'] not in self.first_images]

    def image(self, **properties):
        image = self.glance.create(None, {
            'name': 'special', 'status': 'active', 'container_format': 'bare',
            'disk_format': 'raw', 'properties': properties})
        self.first_images.add(image['id'])
        return image['id']

    def flavor_with(self, extra_specs=None, **fields):
        return self._create_flavor(**{
            'vcpu': 1, 'memory_mb': 512, 'disk': 1, 'ephemeral': 0,
            'extra_spec': extra_specs, **fields})

    def set_options(self, **options):
        if self.PLUGIN:
            self.flags(group='lifecycle', **options)

    def client(self, microversion):
        api = client.TestOpenStackClient(
            'fake', self.api_fixture.base_url, project_id=self.api.project_id,
            roles=['reader', 'member'])
        api.microversion = microversion
        return api

    def disable(self, *hosts, status='disabled'):
        for service in self.call('GET', 'os-services')['services']:
            if service['host'] in hosts:
                self.call(
                    'PUT', f'os-services/{service["id"]}', {'status': status})

    def enable(self, *hosts):
        self.disable(*hosts, status='enabled')

    def zone(self, name, *hosts):
        aggregate = self.call('POST', 'os-aggregates', {'aggregate': {
            'name': name, 'availability_zone': name}})['aggregate']
        for host in hosts:
            self.call('POST', f'os-aggregates/{aggregate["id"]}/action',
                      {'add_host': {'host': host}})

    def reason(self, server):
        """Wait for a reason in the action log, as the owner reads it."""
        def read():
            actions = self.call(
                'GET', f'servers/{server["id"]}/os-instance-actions',
                api=self.api)['instanceActions']
            return next((
                action['message'] for action in actions
                if action['message'] not in (None, 'Error')), None)
        return self.until(read, 'a reason')

    def strand(self, server, vm_state, task_state=None):
        """Do what os-resetState does in stock Nova."""
        instance = self.instance(server)
        instance.update({'vm_state': vm_state, 'task_state': task_state})
        instance.save()

    def assert_offloaded(self, server, snapshots=1):
        self.wait_offloaded(server)
        self.assertEqual({}, self.allocations(server))
        self.assertEqual([], [
            key for key in self.storage.disks if key[1] == server['id']])
        self.assertEqual(snapshots, len(self.snapshots()))

    def assert_starts_whole(self, server, **kwargs):
        shown = self.start(server, **kwargs)
        self.assert_disk_whole(server)
        self.assertEqual([shown[HOST]], self.running_on(server))
        self.assertEqual(1, len(self.allocations(server)))
        self.assertEqual(server['image'], shown['image'])
        self.until(lambda: not self.snapshots(), 'the snapshot to go')
        return shown

    def assert_stopped_on_host(self, server):
        self.assertEqual(server[HOST], self.wait(server, 'SHUTOFF')[HOST])
        self.assert_disk_whole(server)
        self.assertEqual([], self.running_on(server))
        self.assertEqual(1, len(self.allocations(server)))

    @contextlib.contextmanager
    def killed_at(self, owner, name, after=False, error=Killed):
        """Kill the thread that first calls a method, and wait for that."""
        method, reached = getattr(owner, name), threading.Event()

        def die(*args, **kwargs):
            if reached.is_set():
                return method(*args, **kwargs)
            if after:
                method(*args, **kwargs)
            reached.set()
            raise error()

        with mock.patch.object(owner, name, die):
            yield
            self.assertTrue(reached.wait(base.PATIENCE), name)

    @contextlib.contextmanager
    def held_at(self, owner, name):
        """Hold calls to a method. Yields a function that waits for one."""
        method = getattr(owner, name)
        reached, go = threading.Event(), threading.Event()

        def hold(*args, **kwargs):
            reached.set()
            go.wait(base.PATIENCE)
            return method(*args, **kwargs)

        with mock.patch.object(owner, name, hold):
            try:
                yield lambda: self.assertTrue(reached.wait(base.PATIENCE))
            finally:
                go.set()

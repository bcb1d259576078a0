# SPDX-License-Identifier: Apache-2.0
"""The one sandbox that the tests in this folder share.

It starts when the first test needs it and stops when the process ends,
however that happens. To use a sandbox that is already up, and leave it up,
name its directory in NOVA_LIFECYCLE_SANDBOX.
"""

import atexit
import functools
import json
import os
import pathlib
import subprocess
import sysconfig
import tempfile
import time
import uuid

import openstack
from openstack.config import loader
import testtools

from nova_lifecycle_sandbox import console
from nova_lifecycle_sandbox import control
from nova_lifecycle_sandbox import errors

TIMEOUT = 180
SCRIPTS = pathlib.Path(sysconfig.get_path('scripts'))
# For nova.conf of the shared sandbox.
OPTIONS = (
    'lifecycle.trash_poll_interval=2',
    'lifecycle.orphan_grace_period=3',
    'lifecycle.rebuild_retention=3600',
)


def stop_with_this_process(directory):
    """Have a sandbox stopped and removed even if we are killed."""
    janitor = subprocess.Popen(
        ['sh', '-c', 'read _; "$0" sandbox down "$1"; rm -rf "$1"',
         SCRIPTS / 'nova-lifecycle', directory],
        stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL, start_new_session=True)
    atexit.register(janitor.communicate)


@functools.cache
def _start():
    if directory := os.environ.get('NOVA_LIFECYCLE_SANDBOX'):
        return control.Sandbox(directory)
    sandbox = control.Sandbox(tempfile.mkdtemp(prefix='nova-lifecycle-'))
    stop_with_this_process(sandbox.paths.root)
    try:
        sandbox.up(options=OPTIONS)
    except errors.SandboxError as exc:
        return exc  # Cached too, so that the other tests fail quickly.
    return sandbox


def shared_sandbox():
    if isinstance(started := _start(), Exception):
        raise started
    return started


def connect(sandbox, cloud, **auth):
    """An SDK connection, as DIR/clouds.yaml describes it."""
    config = loader.OpenStackConfig(
        config_files=[str(sandbox.paths.clouds_yaml)], load_envvars=False)
    connection = openstack.connection.Connection(config=config.get_one(cloud))
    if auth:
        connection = connection.connect_as(**auth)
    connection.session.session.trust_env = False  # Never through a proxy.
    return connection


class SandboxTestCase(testtools.TestCase):
    """A test on the shared cloud, which it must leave as it found it.

    ``admin``, ``demo`` and ``alt_demo`` are SDK connections; ``sandbox`` is
    a :class:`nova_lifecycle_sandbox.control.Sandbox`.
    """

    def setUp(self):
        super().setUp()
        self.sandbox = shared_sandbox()
        self.admin = self.connect('admin')
        self.demo = self.connect('demo')
        self.alt_demo = self.connect('alt_demo')
        self._servers = []
        # The first cleanup runs last, when hosts and Keystone are back.
        self.addCleanup(self._purge_servers)

    def connect(self, cloud, **auth):
        connection = connect(self.sandbox, cloud, **auth)
        self.addCleanup(connection.close)
        return connection

    def unique_name(self, prefix='test'):
        return f'{prefix}-{uuid.uuid4().hex[:8]}'

    def wait_until(self, check, what='the condition', timeout=TIMEOUT):
        """Poll CHECK, and return its first true result."""
        deadline = time.monotonic() + timeout
        pause = 0.1
        while not (result := check()):
            if time.monotonic() > deadline:
                self.fail(f'Waited {timeout} s for {what}.')
            time.sleep(pause)
            pause = min(pause * 1.5, 1)
        return result

    # The openstack command

    def run_openstack(self, *args, cloud='demo', stdin=''):
        """Run the command; return the CompletedProcess, whatever happens."""
        env = {name: value for name, value in os.environ.items()
               if not name.startswith('OS_')}
        env.update(OS_CLIENT_CONFIG_FILE=str(self.sandbox.paths.clouds_yaml),
                   OS_CLOUD=cloud, no_proxy='127.0.0.1')
        return subprocess.run(
            [SCRIPTS / 'openstack', *args], env=env, input=stdin, text=True,
            capture_output=True, timeout=2 * TIMEOUT)

    def openstack(self, *args, cloud='demo'):
        """Run the command, which must succeed, and return its output."""
        done = self.run_openstack(*args, cloud=cloud)
        self.assertEqual(0, done.returncode, f'{args}: {done.stderr}')
        return done.stdout

    def openstack_json(self, *args, cloud='demo'):
        return json.loads(self.openstack(*args, '-f', 'json', cloud=cloud))

    # Servers

    def create_server(self, connection=None, host=None, flavor='tiny',
                      image='tiny', **attributes):
        """Boot a server, by default demo's, and return it once ACTIVE.

        It is purged when the test ends. Only an admin may name a host.
        """
        connection = connection or (self.admin if host else self.demo)
        if host:
            attributes['availability_zone'] = f'nova:{host}'
        attributes.setdefault('name', self.unique_name())
        attributes.setdefault('networks', [
            {'uuid': connection.network.find_network('private').id}])
        server = connection.compute.create_server(
            flavor_id=connection.compute.find_flavor(flavor).id,
            image_id=connection.image.find_image(image).id, **attributes)
        self._servers.append(server.id)
        return self.wait_for_status(server, 'ACTIVE')

    def create_flavor(self, extra_specs=None, **attributes):
        """Make a flavor like ``tiny``, and return its name."""
        flavor = self.admin.compute.create_flavor(**{
            'name': self.unique_name(), 'vcpus': 1, 'ram': 128, 'disk': 1,
            **attributes})
        self.addCleanup(self.admin.compute.delete_flavor, flavor)
        if extra_specs:
            self.admin.compute.create_flavor_extra_specs(flavor, extra_specs)
        return flavor.name

    def wait_for_status(self, server, status):
        """Wait for a status with no task; return the admin's view."""
        def settled():
            now = self.admin.compute.get_server(server.id)
            if now.status == 'ERROR' != status:
                self.fail(f'{server.id} is in ERROR: {now.fault}')
            return now.status == status and not now.task_state and now

        return self.wait_until(settled, f'{server.id} to be {status}')

    def wait_until_gone(self, server_id):
        self.wait_until(
            lambda: self.admin.compute.get(
                f'/servers/{server_id}').status_code == 404,
            f'{server_id} to be gone')

    def boots(self, server):
        """The boots on a server's console, as ``console.Boot`` objects."""
        return console.boots(
            self.admin.compute.get_server_console_output(server.id)['output'])

    def _purge_servers(self):
        compute = self.admin.compute
        for server_id in self._servers:
            action = f'/servers/{server_id}/action'
            if compute.post(action, json={'forceDelete': None}).ok:
                continue
            # It is gone already, or is locked, held or protected.
            compute.post(action, json={'unlock': None})
            compute.put(
                f'/os-lifecycle/servers/{server_id}',
                json={'server': {'protected': False}},
                headers={'OpenStack-Nova-Lifecycle-API-Version': 'latest'})
            compute.put(f'/os-lifecycle/trash/{server_id}',
                        json={'server': {'held': False}})
            compute.post(action, json={'forceDelete': None})
        for server_id in self._servers:
            self.wait_until_gone(server_id)

    # Faults, each undone when the test ends

    def fail_host(self, host):
        self.addCleanup(self.sandbox.recover_host, host)
        self.sandbox.fail_host(host)

    def stop_service(self, name):
        """Kill ``keystone``, say; ``sandbox.start_service`` undoes it."""
        self.addCleanup(self.sandbox.start_service, name)
        self.sandbox.kill_service(name)

    def pause_service(self, name):
        """Make a service hang; ``sandbox.resume_service`` undoes it."""
        self.sandbox.pause_service(name)
        self.addCleanup(self.sandbox.resume_service, name)

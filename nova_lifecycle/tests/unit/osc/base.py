# SPDX-License-Identifier: Apache-2.0
"""Runs a command as cliff does, against canned HTTP replies."""

import io
import json
import re
import shlex
import types
from unittest import mock

import fixtures
from keystoneauth1 import adapter
from keystoneauth1 import session
from osc_lib import exceptions
from requests_mock.contrib import fixture as requests_fixture
import testtools

from nova_lifecycle.osc import client
from nova_lifecycle.osc import plugin

ENDPOINT = 'http://nova.test/v2.1'
KEYSTONE = 'http://keystone.test/v3'
GLANCE = 'http://glance.test/v2'
FEATURES = ('trash', 'evacuation', 'stop_mode', 'config_drive', 'orphans')


def service(endpoint):
    return adapter.Adapter(session.Session(), endpoint_override=endpoint)


def hooked(command_class, hook_class):
    def build(app, args):
        command = command_class(app, args)
        command._hooks = [types.SimpleNamespace(obj=hook_class(command))]
        return command
    return build


class Terminal(io.StringIO):

    def isatty(self):
        return True


class CommandTestCase(testtools.TestCase):

    def setUp(self):
        super().setUp()
        self.http = self.useFixture(requests_fixture.Fixture())
        self.log = self.useFixture(fixtures.FakeLogger())
        self.useFixture(
            fixtures.MonkeyPatch('nova_lifecycle.osc.base.POLL_SECONDS', 0))
        self.manager = types.SimpleNamespace(
            sdk_connection=mock.Mock(),
            auth_ref=types.SimpleNamespace(
                project_id='p1', project_name='demo',
                user_id='u1', username='me'))
        self.identity = self.manager.sdk_connection.identity
        self.identity.get = service(KEYSTONE).get
        self.manager.sdk_connection.image.get = service(GLANCE).get
        self.http.get(re.compile(KEYSTONE), status_code=403)
        self.use_cloud(plugin.DEFAULT_API_VERSION)

    def use_cloud(self, version, ceiling=plugin.DEFAULT_API_VERSION):
        self.api = self.manager.lifecycle = client.Client(
            service(ENDPOINT), ceiling)
        self.reply('GET', '/os-lifecycle', {
            'version': {'max_version': version},
            'features': dict.fromkeys(FEATURES, True)})

    def reply(self, method, path, *replies):
        """Answer in turn with each: a body, a status, or (status, body)."""
        responses = []
        for reply in replies:
            if isinstance(reply, int):
                reply = (reply, None)
            status, body = reply if isinstance(reply, tuple) else (200, reply)
            responses.append({'status_code': status, 'json': body})
        return self.http.register_uri(method, ENDPOINT + path, responses)

    def changes(self):
        """Every request but the GETs, as (method, path, body)."""
        return [
            (request.method, request.url.removeprefix(ENDPOINT),
             request.json() if request.body else None)
            for request in self.http.request_history
            if request.method != 'GET']

    def run_command(self, command_class, line='', stdin=''):
        """Return what the command wrote to standard output.

        :param stdin: what is piped in, or a Terminal
        """
        if isinstance(stdin, str):
            stdin = io.StringIO(stdin)
        self.app = types.SimpleNamespace(
            client_manager=self.manager, stdin=stdin,
            stdout=io.StringIO(), stderr=io.StringIO())
        command = command_class(self.app, None)
        self.exit_code = command.run(
            command.get_parser('openstack').parse_args(shlex.split(line)))
        return self.app.stdout.getvalue()

    def run_json(self, command_class, line=''):
        return json.loads(self.run_command(command_class, f'{line} -f json'))

    def run_failing(self, command_class, line='', stdin=''):
        """Return the message of the error that the command must end in."""
        return str(self.assertRaises(
            exceptions.CommandError,
            self.run_command, command_class, line, stdin))

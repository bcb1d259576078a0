# SPDX-License-Identifier: Apache-2.0
"""Runs a command as cliff does, against canned HTTP replies."""

import io
import json
import shlex
import types

import fixtures
from keystoneauth1 import adapter
from keystoneauth1 import session
from osc_lib import exceptions
from requests_mock.contrib import fixture as requests_fixture
import testtools

from nova_lifecycle.osc import client

ENDPOINT = 'http://nova.test/v2.1'
FEATURES = ('trash', 'evacuation', 'stop_mode', 'config_drive', 'orphans')


class CommandTestCase(testtools.TestCase):

    def setUp(self):
        super().setUp()
        self.http = self.useFixture(requests_fixture.Fixture())
        self.log = self.useFixture(fixtures.FakeLogger())
        self.useFixture(
            fixtures.MonkeyPatch('nova_lifecycle.osc.base.POLL_SECONDS', 0))
        self.api = client.Client(
            adapter.Adapter(session.Session(), endpoint_override=ENDPOINT))
        self.manager = types.SimpleNamespace(lifecycle=self.api)
        features = dict.fromkeys(FEATURES, True)
        self.reply('GET', '/os-lifecycle', {'features': features})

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
        """Return what the command wrote to standard output."""
        self.app = types.SimpleNamespace(
            client_manager=self.manager, stdin=io.StringIO(stdin),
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

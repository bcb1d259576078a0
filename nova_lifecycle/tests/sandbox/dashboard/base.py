# SPDX-License-Identifier: Apache-2.0
"""A browser, and a Horizon in this process, whose calls a test can see.

Set NOVA_LIFECYCLE_SCREENSHOTS to a directory to keep what ``look`` saw, and
NOVA_LIFECYCLE_HORIZON to one in which to keep the static files between runs.
"""

import atexit
import functools
import importlib
import io
import json
import os
import pathlib
import re
import shutil
import tempfile
import threading
from urllib import parse

import fixtures
import requests

from nova_lifecycle.tests.sandbox import base
from nova_lifecycle_sandbox import horizon
from nova_lifecycle_sandbox import provision

INSTANCES = 'project/instances/'
TRASH = 'project/lifecycle_trash/'
VERSION = {'OpenStack-Nova-Lifecycle-API-Version': 'latest'}
#: It must show as text, in HTML, in Angular and in Django, and it must wrap.
LONG_NAME = '<img src=x onerror=alert(1)> {{ 7 }} "a" & ü ' + 'W' * 200


@functools.cache
def _browser():
    sandbox = base.shared_sandbox()
    state = os.environ.get('NOVA_LIFECYCLE_HORIZON') or tempfile.mkdtemp(
        dir=sandbox.paths.state)
    url = horizon.in_background(sandbox.paths, pathlib.Path(state))
    # Not at the top: every test is imported, with or without Selenium.
    browser = importlib.import_module(
        'nova_lifecycle_sandbox.browser').Browser(
            url, sandbox.paths.load().password)
    atexit.register(browser.close)
    return browser


class Calls(fixtures.Fixture):
    """Records Horizon's API calls, and forces the answer to some."""

    def _setUp(self):
        self.made = []
        self.answers = {}
        test_thread = threading.current_thread()
        send = requests.adapters.HTTPAdapter.send

        def record(adapter, request, **options):
            if threading.current_thread() is not test_thread:
                call = f'{request.method} {parse.urlsplit(request.url).path}'
                self.made.append(call)
                for pattern, answer in list(self.answers.items()):
                    if re.search(pattern, call):
                        return self._reply(request, answer)
            return send(adapter, request, **options)

        self.useFixture(fixtures.MockPatchObject(
            requests.adapters.HTTPAdapter, 'send', record))

    def answer(self, pattern, status, body):
        """:param pattern: is searched for in ``'GET /v2.1/servers'``."""
        self.answers[pattern] = status, body

    def drop(self, pattern):
        """Refuse the connection, as a service that is away does."""
        self.answers[pattern] = None

    @staticmethod
    def _reply(request, answer):
        if answer is None:
            raise requests.ConnectionError('Connection refused')
        reply = requests.Response()
        reply.status_code, body = answer
        reply.raw = io.BytesIO(json.dumps(body).encode())
        reply.url, reply.request = request.url, request
        return reply


class DashboardTestCase(base.SandboxTestCase):
    """Each test has a project of its own, in which ``member`` is connected.

    ``browser`` is a :class:`nova_lifecycle_sandbox.browser.Browser`.
    """

    def setUp(self):
        super().setUp()
        if not shutil.which('chromedriver'):
            self.skipTest('There is no browser: run tools/install-browser.')
        self.browser = _browser()
        self.calls = self.useFixture(Calls())
        self.project = self.unique_name('web')
        self.project_id = provision.account(
            self.sandbox.client(), self.sandbox.paths.load(), self.project,
            ['member'])
        self.member = self.connect(
            'demo', username=self.project, project_name=self.project)
        # The menu must not remember what another test made the cloud say.
        self.useFixture(fixtures.MonkeyPatch(
            'nova_lifecycle_dashboard.api.MENU_MAX_AGE', -1))
        self.addCleanup(self._leave)

    def _leave(self):
        errors = self.browser.script_errors()
        self.browser.driver.get('about:blank')  # Its rows stop polling.
        self.assertEqual([], errors)

    def sign_in(self, role='member', **preferences):
        """As the project's ``member`` or ``reader``, or as ``admin``."""
        user = 'admin' if role == 'admin' else self.project
        if role == 'reader':
            user = self.unique_name('reader')
            self.admin.identity.create_user(
                name=user, password=self.sandbox.paths.load().password)
            provision.grant(self.sandbox.client(), user, self.project_id, role)
        self.browser.sign_in(user, **preferences)

    def create_server(self, connection=None, **attributes):
        if not connection and 'host' not in attributes:
            connection = self.member
        return super().create_server(connection, **attributes)

    def lifecycle(self, method, path, body=None, connection=None):
        """Call our API, by default as the administrator."""
        reply = (connection or self.admin).compute.request(
            f'/os-lifecycle{path}', method, json=body, headers=VERSION)
        self.assertTrue(reply.ok, reply.text)
        return reply.json() if reply.content else None

    def trash(self, server):
        self.member.compute.delete_server(server.id)
        self.wait_until(lambda: self.admin.compute.get(
            f'/os-lifecycle/trash/{server.id}').ok, 'it to be in the trash')
        return server

    def offload(self, server):
        self.act(server, 'os-stop', {'lifecycle:mode': 'offload'})
        return self.wait_for_status(server, 'SHELVED_OFFLOADED')

    def protect(self, server):
        self.lifecycle(
            'PUT', f'/servers/{server.id}', {'server': {'protected': True}})
        return server

    def act(self, server, action, options=None):
        reply = self.member.compute.post(
            f'/servers/{server.id}/action', json={action: options},
            headers=VERSION)
        self.assertTrue(reply.ok, reply.text)

    def calls_of(self, path):
        """Open a page, and return the API calls that it made, sorted."""
        self.browser.settle()
        self.browser.driver.get('about:blank')
        self.calls.made.clear()
        self.browser.open(path)
        self.browser.settle()
        return sorted(self.calls.made)

    def look(self, name):
        """Check that nothing sticks out sideways, and keep a screenshot."""
        if directory := os.environ.get('NOVA_LIFECYCLE_SCREENSHOTS'):
            self.browser.screenshot(pathlib.Path(directory, f'{name}.png'))
        self.assertEqual([], self.browser.driver.execute_script('''
            const boxes = document.querySelectorAll(
                '.modal.in .modal-content, .lifecycle, .messages .alert');
            return Array.from(boxes).filter(box =>
                box.scrollWidth > box.clientWidth + 1 && box.clientWidth ||
                box.getBoundingClientRect().right > innerWidth + 1
            ).map(box => box.className)'''), name)

# SPDX-License-Identifier: Apache-2.0
"""The in-process message bus, with messages that a test can hold back."""

import copy
import dataclasses
import threading
import time
import types

import fixtures
import oslo_messaging as messaging
from oslo_messaging._drivers import impl_fake
from oslo_messaging.rpc import server as rpc_server


@dataclasses.dataclass
class Message:
    wire: 'Wire'
    target: messaging.Target
    context: dict
    body: dict

    @property
    def method(self):
        return self.body.get('method')

    def call(self):
        """Run it in this thread, as its service would."""
        incoming = impl_fake.FakeIncomingMessage(
            dict(self.context), copy.deepcopy(self.body), None, None)
        try:
            return self.wire.server_for(self.target).dispatcher.dispatch(
                incoming)
        except messaging.ExpectedException as error:
            raise error.exc_info[1] from None

    def deliver(self):
        """Run it as a cast, whose error nobody hears of."""
        try:
            self.call()
        except Exception:
            rpc_server.LOG.exception('The cast %s failed', self.method)


class Wire(fixtures.Fixture):
    """Use it before any service starts."""

    def _setUp(self):
        #: Gets each cast, and returns true to keep it from being sent.
        self.interfere = None
        #: If set, gets each call and answers it.
        self.answer = None
        self._servers = []
        self._news = threading.Condition()
        self._after(rpc_server.RPCServer, '_create_listener',
                    self._servers.append)
        # The fake driver looks for messages every 50 ms, at each hop.
        self._after(impl_fake.FakeExchange, 'deliver_message', self._wake)
        self._after(impl_fake.FakeListener, 'stop', self._wake)
        self.useFixture(fixtures.MockPatchObject(
            impl_fake, 'time',
            types.SimpleNamespace(time=time.time, sleep=self._sleep)))
        real_send = impl_fake.FakeDriver.send

        def send(driver, target, context, body, wait_for_reply=None, **kwargs):
            message = Message(self, target, context, body)
            if wait_for_reply and self.answer:
                return self.answer(message)
            if wait_for_reply or not (
                    self.interfere and self.interfere(message)):
                return real_send(
                    driver, target, context, body, wait_for_reply, **kwargs)

        self.useFixture(
            fixtures.MockPatchObject(impl_fake.FakeDriver, 'send', send))

    def server_for(self, target):
        for server in reversed(self._servers):
            if server._started and server._target.topic == target.topic and (
                    target.server in (None, server._target.server)):
                return server
        raise messaging.MessagingTimeout(f'Nobody listens on {target}')

    def _after(self, owner, name, then):
        method = getattr(owner, name)

        def wrapper(this, *args, **kwargs):
            result = method(this, *args, **kwargs)
            then(this)
            return result

        self.useFixture(fixtures.MockPatchObject(owner, name, wrapper))

    def _wake(self, sender):
        with self._news:
            self._news.notify_all()

    def _sleep(self, seconds):
        with self._news:
            self._news.wait(seconds)

# SPDX-License-Identifier: Apache-2.0
"""Runs a cloud in one thread, so that a seed decides every order and fault."""

import collections
import contextlib
import datetime
import functools
import inspect
import random
import threading
import time
from unittest import mock
import uuid

import fixtures
import futurist
from keystoneauth1 import exceptions as ks_exceptions
from nova import exception
from nova import objects
from nova.scheduler.client import report
from nova.tests import fixtures as nova_fixtures
from nova.volume import cinder
import oslo_messaging as messaging
from oslo_utils import timeutils

from nova_lifecycle.adapters.nova import rows

SERVICES = ('neutron', 'cinder', 'glance', 'placement')
HYPERVISOR = (
    'spawn', 'destroy', 'snapshot', 'power_on', 'power_off', 'suspend',
    'resume', 'reboot', 'instance_on_disk')
#: The odds of each fate of a cast.
FATES = {'now': 82, 'late': 6, 'lost': 3, 'twice': 5, 'crash': 4}


class Killed(BaseException):
    """Ends a process, past every ``except Exception``."""


def _retry_in_this_thread(max_retry_count, exceptions, **sleeps):
    """oslo's own retries in another thread, which a kill leaves unanswered."""
    def retry(function):
        for _attempt in range(max_retry_count):
            with contextlib.suppress(*exceptions):
                return function()
        return function()

    return lambda function: functools.partial(retry, function)


class Faults(fixtures.Fixture):
    """Carries every message, and stands before every side effect."""

    def __init__(self, cloud, seed):
        super().__init__()
        self.cloud = cloud
        self.random = random.Random(seed)
        self.now = timeutils.utcnow().replace(microsecond=0)
        self.enabled = True
        #: Services that are away, and hypervisor calls that fail.
        self.failing = set()
        #: Hosts that have no power.
        self.dead = set()
        #: Casts that wait for their time, or for their host.
        self.late = []
        #: The operation that the running code is part of, if any.
        self.cause = None
        self.counts = collections.Counter()
        self._sent = collections.deque()
        self._effects_to_live = None
        self._timers = []
        self._killed = False
        self._depth = 0

    def _setUp(self):
        self._one_thread()
        self.cloud.wire.interfere = self._cast
        self.cloud.wire.answer = self._call
        self._patch('nova.servicegroup.api.API.service_is_up',
                    lambda api, member: not member.get('forced_down') and (
                        member['host'] not in self.dead))
        away = ks_exceptions.ConnectFailure
        self._before(self.cloud.neutron, 'neutron', away, (
            'create_port', 'delete_port', 'list_ports', 'show_port',
            'update_port'))
        self._before(
            cinder.API, 'cinder',
            lambda: exception.CinderConnectionFailed(reason='away'),
            ('attachment_complete', 'attachment_create', 'attachment_delete',
             'attachment_get', 'attachment_update', 'delete', 'get',
             'reimage_volume'))
        self._before(
            self.cloud.glance, 'glance',
            lambda: exception.GlanceConnectionFailed(server='', reason='away'),
            ('create', 'delete', 'show', 'update'))
        self._before(report.SchedulerReportClient, 'placement', away,
                     ('delete', 'get', 'post', 'put'))
        for name in HYPERVISOR:
            self._before(self.cloud.DRIVER, name, OSError, [name])
        for owner, name in (
            (objects.Instance, 'save'), (objects.Instance, 'destroy'),
            (objects.InstanceMapping, 'save'), (objects.Migration, 'create'),
            (objects.Migration, 'save'), (rows, 'swap'),
            *((objects.BlockDeviceMapping, name)
              for name in ('create', 'save', 'destroy')),
        ):
            self._before(owner, None, None, [name])

    def _patch(self, target, new):
        self.useFixture(fixtures.MonkeyPatch(target, new))

    def _one_thread(self):
        self.useFixture(nova_fixtures.SpawnIsSynchronousFixture())
        self._patch('concurrent.futures.ThreadPoolExecutor',
                    lambda *args, **kwargs: futurist.SynchronousExecutor())
        self._patch('oslo_service.loopingcall.RetryDecorator',
                    _retry_in_this_thread)
        ids = random.Random(self.random.random())
        self._patch('uuid.uuid4',
                    lambda: uuid.UUID(int=ids.getrandbits(128), version=4))
        # oslo.db would give a later test the name of an earlier database.
        self.addCleanup(random.setstate, random.getstate())
        random.seed(ids.random())

        def utcnow(with_timezone=False):
            return self.now.replace(
                tzinfo=datetime.UTC if with_timezone else None)

        utcnow.override_time = None  # Nova 33's oslo.utils reads this.
        self._patch('oslo_utils.timeutils.utcnow', utcnow)
        # Nothing can happen while the one thread sleeps, so skip to the end.
        sleep, monotonic, slept = time.sleep, time.monotonic, [0.0]
        main = threading.current_thread()

        def skip(seconds):
            if threading.current_thread() is not main:
                return sleep(seconds)
            slept[0] += seconds

        def timer(seconds, function, args):
            return mock.Mock(start=lambda: self._timers.append(
                functools.partial(function, *args)))

        self._patch('threading.Timer', timer)
        self._patch('time.sleep', skip)
        self._patch('time.monotonic', lambda: monotonic() + slept[0])

    def _before(self, owner, service, error, names):
        def wrap(method):
            # A mock on a class is called without the instance.
            skip = isinstance(owner, type) and (
                hasattr(method, 'mock_calls') or inspect.ismethod(method))

            def effect(*args, **kwargs):
                self._count_down()
                if service in self.failing:
                    self._strike(f'{service} fails')
                    raise error()
                return method(*args[skip:], **kwargs)
            return effect

        for name in names:
            self.useFixture(fixtures.MockPatchObject(
                owner, name, wrap(getattr(owner, name))))

    def _strike(self, fault):
        self.counts[fault] += 1
        if self.cause:
            self.cause.struck()

    @contextlib.contextmanager
    def suspended(self):
        before = self.enabled, self.failing
        self.enabled, self.failing = False, set()
        yield
        self.enabled, self.failing = before

    def advance(self, seconds):
        self.now += datetime.timedelta(seconds=seconds)
        time.sleep(seconds)
        due, self._timers = self._timers, []
        for function in due:
            function()

    # Crashes

    def _count_down(self):
        if self._effects_to_live is None or self._depth:
            return
        # It stays at 0: a process that has died runs no "finally" either.
        if not self._effects_to_live:
            self._killed = True
            raise Killed()
        self._effects_to_live -= 1

    def crashes(self, work):
        """Kill some work at a random side effect; False if it ended first."""
        self._effects_to_live = self.random.randrange(10)
        self._killed = False
        try:
            with contextlib.suppress(Killed):
                work()
        finally:
            self._effects_to_live = None
        if self._killed:
            self._strike('crash')
        return self._killed

    # Messages

    def _cast(self, message):
        self._count_down()
        if not message.target.fanout:
            self._sent.append((message, self.cause))
        elif message.target.topic == 'scheduler':
            self._call(message)
        return True

    def _call(self, message):
        self._count_down()
        if message.target.server in self.dead:
            self._strike('call to a dead host')
            raise messaging.MessagingTimeout('The host is dead')
        self._depth += 1
        try:
            return message.call()
        finally:
            self._depth -= 1

    @contextlib.contextmanager
    def because_of(self, cause):
        earlier, self.cause = self.cause, cause
        try:
            yield
        finally:
            self.cause = earlier

    def flush(self):
        """Decide the fate of each cast, and of those that it leads to."""
        while self._sent:
            message, cause = self._sent.popleft()
            (fate,) = self.random.choices(
                list(FATES), FATES.values()) if self.enabled else ['now']
            host = message.target.server
            if host in self.dead:
                fate = 'late'
            self.cloud.note(f'{message.method} to {host or "conductor"}', fate)
            with self.because_of(cause):
                self._carry(message, fate)

    def _carry(self, message, fate):
        if fate in ('late', 'twice'):
            self.late.append((message, self.cause))
        if fate in ('late', 'lost'):
            self._strike(f'cast {fate}')
        elif fate != 'crash':
            message.deliver()
        elif self.crashes(message.deliver):
            self.cloud.after_crash(message.target.server)

    def release(self, wanted=lambda message: True):
        """Send the late casts that are wanted, in their order."""
        waiting, self.late = self.late, []
        for message, cause in waiting:
            ready = message.target.server not in self.dead and wanted(message)
            (self._sent if ready else self.late).append((message, cause))

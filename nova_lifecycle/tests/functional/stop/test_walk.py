# SPDX-License-Identifier: Apache-2.0
"""Seeded walks through the state machine, on real services, with faults.

The guest writes something new whenever it runs. After every step that has to
be on its host or in its snapshot, and a start has to bring it back.
"""

import contextlib
import random
from unittest import mock

from nova.compute import manager
from nova.conductor import rpcapi as conductor_rpcapi
from testtools import content

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.tests.functional.stop import base

MANAGER = manager.ComputeManager
STEPS = 20


class WalkTest(base.PowerTestCase):

    def test_seed_1(self):
        self.walk(1)

    def test_seed_2(self):
        self.walk(2)

    def walk(self, seed):
        self.random = random.Random(seed)
        self.server = self.boot()
        self.written = self.server['id']
        # Details are read after Nova has cleared the test's attributes.
        trail = self.trail = []
        self.addDetail('trail', content.Content(
            content.UTF8_TEXT, lambda: [repr(trail).encode()]))
        for step in range(STEPS):
            status = self.show(self.server)['status']
            if status == 'ACTIVE':
                self.write(f'step {step}')
            self.flags(shelved_offload_time=self.random.choice((-1, 0)))
            self.random.choice({
                'ACTIVE': [self.faulty_offload],
                'SHUTOFF': [self.faulty_offload, self.plain_start],
                base.OFFLOADED: [*[self.faulty_start] * 4, self.trash],
            }[status])()
            self.check()
        if self.show(self.server)['status'] != 'ACTIVE':
            self.plain_start()
        self.assertEqual(self.written, self.disk(self.server))

    def write(self, data):
        host = self.show(self.server)[base.HOST]
        self.written = self.storage.disks[host, self.server['id']] = data

    def plain_start(self):
        self.trail.append('start')
        self.start(self.server)

    def trash(self):
        self.trail.append('trash')
        self.call('DELETE', f'servers/{self.server["id"]}', api=self.api)
        self.run_workers()
        self.act(self.server, 'restore')

    def faulty_offload(self):
        with self.fault([
            (self.DRIVER, 'snapshot'), (glance, 'check_snapshot'),
            (self.DRIVER, 'destroy'),
            (MANAGER, '_terminate_volume_connections'),
        ], lost=(self.lost_cast, 'shelve_instance')):
            self.stop(self.server)

    def faulty_start(self):
        with self.fault([
            (MANAGER, '_prep_block_device'), (self.DRIVER, 'spawn'),
            (MANAGER, '_update_instance_after_spawn'),
        ], lost=self.random.choice([
            (self.lost_cast, 'unshelve_instance'),
            (mock.patch.object, conductor_rpcapi.ComputeTaskAPI,
             'unshelve_instance'),
        ])):
            self.act(self.server, self.random.choice(('os-start', 'unshelve')))

    @contextlib.contextmanager
    def fault(self, places, lost):
        kind = self.random.choice(('none', 'lost', 'error', 'error', 'kill',
                                   'kill'))
        owner, name = self.random.choice(places)
        after = self.random.random() < 0.5
        self.trail.append((kind, name, after))
        if kind == 'none':
            yield
            self.until(lambda: self.instance(self.server).vm_state in (
                'active', 'shelved_offloaded',
            ) and not self.instance(self.server).task_state)
        elif kind == 'lost':
            with lost[0](*lost[1:]) as cast:
                yield
                self.until(lambda: cast.called)
            self.advance(301)
        else:
            error = base.Killed if kind == 'kill' else OSError
            with self.killed_at(owner, name, after, error):
                yield
        # Taken once the host's thread has ended, one way or another.
        with locks.offload_lock(self.server['id']):
            pass
        if kind == 'kill':
            for host in self.HOSTS:
                self.restart_host(host)

    def check(self):
        with locks.offload_lock(self.server['id']):
            pass
        self.run_workers()
        shown = self.show(self.server)
        self.assertIsNone(shown[base.TASK_STATE])
        on_hosts = {host: data for (host, _uuid), data
                    in self.storage.disks.items()}
        in_glance = [self.storage.snapshots[image['id']]
                     for image in self.snapshots() if image['protected']]
        if shown['status'] == base.OFFLOADED:
            expected = {}, [self.written], 0, []
        else:
            expected = (
                {shown[base.HOST]: self.written}, [], 1,
                [shown[base.HOST]] if shown['status'] == 'ACTIVE' else [])
        self.assertEqual(expected, (
            on_hosts, in_glance, len(self.allocations(self.server)),
            self.running_on(self.server)))
        self.assertEqual(len(in_glance), len(self.snapshots()))

# SPDX-License-Identifier: Apache-2.0
"""Random walks through every step, with the promises checked after each."""

import contextlib
import functools
import random
from unittest import mock

from nova_lifecycle import clock
from nova_lifecycle import exceptions
from nova_lifecycle.orphans import store
from nova_lifecycle.runtime import leases
from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.orphans import base
from nova_lifecycle.tests.functional.orphans import keystone

LENGTH = 70

# What may happen next, and how often.
MOVES = {
    'delete_owner': 3, 'recreate_owner': 1, 'scan': 3, 'quarantine': 4,
    'approve': 5, 'release': 1, 'reassign': 1, 'wait_a_little': 1,
    'wait_out_grace': 4, 'restore': 1, 'admin_lock': 0.5, 'admin_unlock': 0.5,
    'admin_start': 0.5,
}


class StateMachineTest(base.OrphanTestCase):

    def setUp(self):
        super().setUp()
        # The trash must not purge during a walk.
        self.flags(reclaim_instance_interval=1000 * cloud.DAY)
        self.server = self.boot()
        self.user = base.ALICE
        self.admin_locked = False
        self.moves = []
        self.reached = set()

    def owner_is_missing(self):
        return not (self.keystone.has('user', self.user) and
                    self.keystone.has('project', base.PROJECT))

    def try_order(self, action, body=None):
        return self.request(
            'POST', f'{base.ORPHANS}/{self.server["id"]}/action',
            {action: body})

    def try_as_admin(self, action, body=None):
        return self.request(
            'POST', f'servers/{self.server["id"]}/action', {action: body}).ok

    def make(self, move, rng):
        if move == 'delete_owner':
            self.keystone.delete(
                *rng.choice([('user', self.user), ('project', base.PROJECT)]))
        elif move == 'recreate_owner':
            self.keystone.add(
                *rng.choice([('user', self.user), ('project', base.PROJECT)]))
        elif move == 'scan':
            self.request_scan()
            self.lifecycle.run_workers()
        elif move.startswith('wait'):
            self.advance(base.GRACE if move == 'wait_out_grace' else 200)
            self.lifecycle.run_workers()
        elif move == 'restore':
            self.try_as_admin('restore')
        elif move == 'admin_lock':
            self.admin_locked |= self.try_as_admin(
                'lock', rng.choice([None, {'locked_reason': 'evidence'}]))
        elif move == 'admin_unlock':
            self.admin_locked &= not self.try_as_admin('unlock')
        elif move == 'admin_start':
            self.try_as_admin('os-start')
        else:
            body = None
            if move == 'reassign':
                body = {'user_id': f'heir{len(self.moves)}'}
                self.keystone.add('user', body['user_id'])
                self.keystone.roles[base.PROJECT] = {body['user_id']}
            self.assertNotEqual(500, self.try_order(move, body).status_code)

    @contextlib.contextmanager
    def fault(self, rng):
        """Sometimes Keystone is away, or one write of a finding fails."""
        luck = rng.random()
        countdown = rng.randrange(6) if luck < 0.2 else -1

        def fail_once(lease, write, context, /, **values):
            nonlocal countdown
            of_finding = lease.columns is store.LEASES
            countdown -= of_finding
            if of_finding and countdown == -1:
                raise exceptions.Unavailable('The database is away.')
            return write(lease, context, **values)

        self.keystone.interfere = lambda path: (
            luck > 0.9 and keystone.error(503, 'Away'))
        with mock.patch.multiple(leases.Lease, **{
            name: functools.partialmethod(fail_once, vars(leases.Lease)[name])
            for name in ('renew', 'release')
        }):
            yield
        self.keystone.interfere = lambda path: None

    def at_rest(self):
        self.until(lambda: not self.instance(self.server).task_state)
        return (self.instance(self.server),
                store.get(self.ctxt, self.server['id']))

    def check(self, before, after):
        (was, old), instance = before, after[0]
        story = str(self.moves)
        self.assertEqual(
            self.server['id'],
            self.storage.disks[self.storage.key('host1', instance.uuid)])
        if self.admin_locked:
            self.assertTrue(instance.locked, story)
        if instance.vm_state != was.vm_state and instance.vm_state == (
                'soft-delete'):
            self.reached.add('trashed')
            self.assertEqual(
                ('approved', 'stopped', True, True, True),
                (old.status, was.vm_state, was.locked,
                 old.trash_at <= clock.now(), self.owner_is_missing()), story)
        if instance.user_id != was.user_id:
            self.reached.add('reassigned')
            self.assertTrue(self.owner_is_missing(), story)
            self.user = instance.user_id
        # Nothing is newly confined while its owner exists.
        if instance.locked and not was.locked and not self.admin_locked:
            self.assertTrue(
                self.owner_is_missing() or old.pending == 'lock', story)

    def walk(self, seed):
        rng = random.Random(seed)
        state = self.at_rest()
        for _ in range(LENGTH):
            (move,) = rng.choices(list(MOVES), list(MOVES.values()))
            self.moves.append(move)
            with self.fault(rng):
                self.make(move, rng)
            before, state = state, self.at_rest()
            self.check(before, state)

        # Once the owner is back, nothing of ours remains.
        self.keystone.add_member(base.PROJECT, self.user)
        for _ in range(3):
            self.advance(200)
            self.scan()
            instance, finding = self.at_rest()
        self.assertEqual(
            (None, self.admin_locked, {self.user}),
            (finding, instance.locked, self.recorded_users(self.server)),
            self.moves)
        if 'trashed' not in self.reached:
            self.assertEqual('active', instance.vm_state, self.moves)

    def test_report_only(self):
        self.walk(seed=1)
        self.assertIn('trashed', self.reached)

    def test_automatic_quarantine(self):
        self.configure(orphan_user_deleted_policy='quarantine',
                       orphan_project_deleted_policy='quarantine')
        self.walk(seed=2)
        self.assertIn('trashed', self.reached)

    def test_without_approval_it_always_comes_back_running(self):
        with mock.patch.dict(MOVES, approve=0, reassign=3, recreate_owner=4):
            self.walk(seed=3)
        self.assertEqual({'reassigned'}, self.reached)

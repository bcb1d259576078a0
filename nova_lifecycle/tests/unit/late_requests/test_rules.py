# SPDX-License-Identifier: Apache-2.0
"""Every RPC that names a server is on one side, and what each side needs."""

import ast
import inspect

from nova.compute import manager
import testtools

from nova_lifecycle.late_requests import rules

Now = rules.Now


class RulesTest(testtools.TestCase):

    def test_each_rpc_of_novas_is_on_one_side(self):
        # oslo.messaging serves every public method. Its decorators hide the
        # signatures.
        (source,) = ast.parse(inspect.getsource(manager.ComputeManager)).body
        served = {
            each.name for each in source.body
            if isinstance(each, ast.FunctionDef) and each.name[0] != '_' and
            any('instance' in arg.arg for arg in each.args.args)}
        self.assertEqual(
            sorted({*served, rules.EVACUATE}),
            sorted([*rules.OWN_HOST, *rules.ANY_HOST]))

    def test_what_a_host_runs(self):
        again = {'action': 'stop', 'later_actions': frozenset({'stop'})}
        locked = {'action': 'stop', 'later_actions': frozenset({'lock'})}
        for method, now, runs in (
            ('stop_instance', Now('me', 'task'), True),
            ('stop_instance', Now('me', 'task', **locked), True),
            ('stop_instance', Now('me', 'task', **again), False),
            ('stop_instance', Now('me', None), False),
            ('stop_instance', Now('me', 'task', leaving=True), False),
            ('stop_instance', Now('other', 'task'), False),
            ('stop_instance', Now(None, 'task'), False),
            ('stop_instance', None, False),
            ('attach_volume', Now('me', None), True),
            ('attach_volume', Now('other', 'task'), False),
            ('a_new_rpc', Now('me', None), True),
            ('a_new_rpc', Now('other', None), False),
            ('unshelve_instance', Now(None, 'task'), True),
            ('unshelve_instance', Now('other', None), False),
            ('build_and_run_instance', Now(None, None, launched=False), True),
            ('build_and_run_instance', Now('me', None, launched=False), False),
            ('build_and_run_instance', Now(None, None), False),
            ('build_and_run_instance', None, True),
            ('rollback_live_migration_at_destination',
             Now('other', None), True),
            ('rollback_live_migration_at_destination', Now('me', None), False),
            ('terminate_instance', Now('me', 'deleting', **locked), True),
            ('terminate_instance', Now('me', None), True),
            ('terminate_instance', Now('me', None, **locked), False),
            ('terminate_instance', Now(None, 'deleting'), True),
            ('terminate_instance', Now('other', 'deleting'), False),
            ('terminate_instance', None, True),
        ):
            reason = rules.why_drop(rules.needs(method), 'me', 'task', now)
            self.assertEqual(runs, reason is None, (method, now, reason))

    def test_a_late_shelve_is_not_an_offload_in_the_trash(self):
        for method, task, runs in (
            ('shelve_instance', 'shelving', False),
            ('shelve_offload_instance', 'shelving_offloading', False),
            ('restore_instance', 'restoring', True),
        ):
            reason = rules.why_drop(
                rules.needs(method), 'me', task, Now('me', task, trashed=True))
            self.assertEqual(runs, reason is None, method)

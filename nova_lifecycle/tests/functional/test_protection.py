# SPDX-License-Identifier: Apache-2.0
"""A protected server refuses all that would destroy its data."""

from unittest import mock

from nova.compute import api as compute_api
from nova import objects

from nova_lifecycle.adapters.nova import rows
from nova_lifecycle.protection import protect
from nova_lifecycle.runtime import hooks
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.evacuation import base as evacuation
from nova_lifecycle.tests.functional.orphans import base as orphans
from nova_lifecycle.tests.functional.stop import base as stop

PROTECTED = {'lifecycle:protected': 'true'}
LIST = 'os-lifecycle/protected-servers'
OFFLOAD = {stop.MODE: 'offload', stop.ACCEPT_LOSS: True}
DESTROYERS = {
    'delete': None, 'forceDelete': None, 'shelve': None, 'os-stop': OFFLOAD,
    'rebuild': {'imageRef': base.IMAGE, 'metadata': {'new': '1'}}}


class ProtectionTest(stop.PowerTestCase):

    def boot_with_ephemeral(self, **fields):
        return self.boot(flavorRef=self.flavor_with(ephemeral=1), **fields)

    def destroy(self, server, action):
        """Ask as an administrator, and return the status and the code."""
        path = f'servers/{server["id"]}'
        reply = self.request(*(
            ('DELETE', path) if action == 'delete' else
            ('POST', f'{path}/action', {action: DESTROYERS[action]})
        ), headers=base.LATEST)
        return reply.status_code, not reply.ok and next(
            iter(reply.json().values())).get('error_code')

    def assert_untouched(self, server):
        shown = self.show(server)
        self.assertEqual(
            ('ACTIVE', None, server['metadata']),
            (shown['status'], shown[base.TASK_STATE], shown['metadata']))
        self.assert_disk_whole(server)

    def test_refuses_even_administrators_until_it_is_lifted(self):
        server = self.boot_with_ephemeral(metadata=PROTECTED)
        for interval in (0, base.DAY):
            self.flags(reclaim_instance_interval=interval)
            for action in DESTROYERS:
                self.assertEqual((409, 'lifecycle.protected'),
                                 self.destroy(server, action), action)
        self.assert_untouched(server)
        self.assertFalse(self.settings(server, protected=False)['protected'])
        self.assertEqual((204, False), self.destroy(server, 'delete'))
        self.assertEqual('lifecycle.in_trash', self.settings(
            server, 409, protected=True)['error_code'])
        self.assertEqual(
            [('server.unprotected', 'fake'), ('server.protected', 'fake')],
            [(each['action'], each['user_id']) for each in self.call(
                'GET', 'os-lifecycle/events', api=self.api,
                headers=base.LATEST)['events']
             if each['action'].startswith('server.')])

    def test_the_rest_works_and_lifts_nothing(self):
        server = self.boot(metadata=PROTECTED)
        self.call('PUT', f'servers/{server["id"]}/metadata',
                  {'metadata': {'lifecycle:protected': 'false'}})
        self.act(server, 'reboot', {'type': 'HARD'})
        self.wait(server, 'ACTIVE')
        self.act(server, 'resize', {'flavorRef': self.flavor_with(vcpu=2)})
        self.wait(server, 'VERIFY_RESIZE')
        self.act(server, 'confirmResize')
        self.wait(server, 'ACTIVE')
        self.offload(server)
        for action in ('forceDelete', 'rebuild'):
            self.assertEqual(409, self.destroy(server, action)[0])
        self.assert_starts_whole(server)
        self.assertTrue(self.settings(server)['protected'])

    def test_protect_wins_a_race_that_it_enters_after_the_check(self):
        server = self.boot_with_ephemeral()
        for action, owner, name, interval in (
            ('delete', rows, 'swap', base.DAY),
            ('delete', hooks, 'guard', 0),
            ('forceDelete', compute_api.API, 'get', base.DAY),
            ('rebuild', compute_api.API, '_get_image', base.DAY),
            ('shelve', protect, 'shelve_loses_disk', base.DAY),
        ):
            self.flags(reclaim_instance_interval=interval)
            with self.meanwhile(owner, name, lambda: rows.swap(
                self.instance(server).obj_context,
                [rows.Seen.of(self.instance(server))],
                {'disable_terminate': True},
            ), after=name != 'swap'):
                self.assertEqual((409, 'lifecycle.protected'),
                                 self.destroy(server, action), action)
            self.assert_untouched(server)
            self.settings(server, protected=False)

    def meanwhile(self, owner, name, other, after):
        """Do something else, once, just before or after a call."""
        method, waiting = getattr(owner, name), [other]

        def call(*args, **kwargs):
            if waiting and not after:
                waiting.pop()()
            result = method(*args, **kwargs)
            if waiting:
                waiting.pop()()
            return result

        return mock.patch.object(owner, name, call)

    def test_protect_loses_a_race_that_it_enters_after_the_task(self):
        for action, name in (
            ('forceDelete', '_delete'), ('rebuild', '_record_action_start'),
            ('shelve', '_record_action_start'),
        ):
            server, refusals = self.boot_with_ephemeral(), []

            def late(server=server, refusals=refusals):
                try:
                    protect.prepare(
                        self.ctxt.elevated(), self.instance(server), True)()
                except Exception as error:
                    refusals.append(getattr(error, 'code', error))

            with self.meanwhile(compute_api.API, name, late, after=False):
                self.assertEqual(202, self.destroy(server, action)[0])
            self.assertEqual([409], refusals, action)

    def test_is_protected_before_it_has_a_cell(self):
        with mock.patch(
            'nova.conductor.api.ComputeTaskAPI.schedule_and_build_instances',
        ):
            server = self.call('POST', 'servers', {'server': {
                'name': 'web', 'imageRef': base.IMAGE, 'networks': 'none',
                'flavorRef': self.flavor, 'metadata': PROTECTED,
            }}, api=self.api)['server']
        self.assertEqual(409, self.destroy(server, 'delete')[0])
        self.assertIn('scheduled', self.settings(server, 409)['message'])
        self.assertEqual(1, len(objects.BuildRequestList.get_all(self.ctxt)))

    def test_policy_lock_and_bad_input(self):
        server = self.boot(metadata=PROTECTED)
        self.boot()
        self.settings(server, 404, self.other_api)
        for body in ({'server': {'protected': 'no'}}, {'protected': False},
                     {'server': {'offloaded': True}}, []):
            self.ours('PUT', server, '', body, 400)
        for body in ({}, {'undo': None}, {'undo_rebuild': 'x'}, []):
            self.ours('POST', server, '/action', body, 400)
        self.assertIn("not 'ture'", self.refused(400, 'POST', 'servers', {
            'server': {'name': 'x', 'imageRef': base.IMAGE, 'networks': 'none',
                       'flavorRef': self.flavor,
                       'metadata': {'lifecycle:protected': 'ture'}}}))
        self.act(server, 'lock')
        self.settings(server, 409, protected=False)
        self.act(server, 'unlock')
        self.policy.set_rules(
            {'os_compute_api:os-lifecycle:servers:unprotect': 'role:admin'},
            overwrite=False)
        self.settings(server, 403, protected=False)
        self.settings(server, protected=True)

        def listed(api, query=''):
            return [each['id'] for each in self.call(
                'GET', LIST + query, api=api, headers=base.LATEST)['servers']]

        self.assertEqual([server['id']], listed(self.api))
        self.assertEqual([], listed(self.other_api))
        self.assertEqual(
            [server['id']], listed(self.admin_api, '?all_projects=true'))
        self.call('GET', f'{LIST}?all_projects=1', status=403,
                  api=self.other_api, headers=base.LATEST)


class EvacuationTest(evacuation.EvacuationTestCase):

    def test_shared_disk_moves(self):
        by_nova, by_job = (self.boot(metadata=PROTECTED) for _ in range(2))
        self.fail_host('host1')
        self.evacuate(by_nova)
        self.until(lambda: self.migrations(by_nova) == ['done'])
        self.assert_disk_whole(by_nova)
        self.empty()
        self.assert_moved(by_job)

    def test_local_disk_is_never_rebuilt(self):
        self.storage.shared = False
        server = self.boot(metadata=PROTECTED)
        self.fail_host('host1')
        self.evacuate(server, 409)
        self.evacuate(server, 409, host='host2')
        job = self.empty(status='incomplete', accept_disk_loss=True)
        self.assertIn('protected', self.entry(job, server)['reason'])
        self.assert_untouched(server)


class OrphanTest(orphans.OrphanTestCase):

    def test_is_quarantined_but_never_trashed(self):
        server = self.quarantined(server=self.boot(metadata=PROTECTED))
        self.assertIn('protected', self.refusal(server, 'approve'))
        self.settings(server, api=self.admin_api, protected=False)
        self.order(server, 'approve')
        self.settings(server, api=self.admin_api, protected=True)
        self.end_grace()
        self.assert_state(server, 'approved', 'SHUTOFF', locked=True)
        self.assertIn('protected', self.finding(server)['note'])

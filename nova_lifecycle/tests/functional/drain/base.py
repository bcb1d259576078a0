# SPDX-License-Identifier: Apache-2.0
"""A cloud of three hosts, of which host1 is the one to drain."""

import contextlib

from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.evacuation import base as evacuation

DRAINS = 'os-lifecycle/drains'
HOST = base.HOST
LATEST = base.LATEST


class Killed(BaseException):
    """Passes every handler, as SIGKILL would."""


class DrainTestCase(evacuation.EvacuationTestCase):

    def request(self, method, path, body=None, api=None, headers=None):
        if headers is None and path.startswith('os-lifecycle'):
            headers = LATEST
        return super().request(method, path, body, api, headers)

    def start_job(self, host='host1', **options):
        return self.call(
            'POST', DRAINS, {'drain': {'host': host, **options}}, 202)['drain']

    def dry_run(self, host='host1', **options):
        return self.call(
            'POST', DRAINS,
            {'drain': {'host': host, 'dry_run': True, **options}}, 200,
        )['drain']

    def undo(self, job, **options):
        return self.call('POST', f'{DRAINS}/{job["id"]}/action',
                         {'undo': options or None}, 202)['drain']

    def job(self, job):
        return self.call('GET', f'{DRAINS}/{job["id"]}')['drain']

    def bring_to(self, server, action, status, body=None):
        self.act(server, action, body, api=self.admin_api)
        return self.wait(server, status)

    def service(self, host='host1'):
        (service,) = self.call(
            'GET', f'os-services?binary=nova-compute&host={host}')['services']
        return service

    def delete_service(self, host='host1', status=204):
        if status == 204:
            self.computes[host].stop()
        self.call(
            'DELETE', f'os-services/{self.service(host)["id"]}', None, status)
        if status == 204:
            del self.computes[host]

    def reason_holds(self, job, server, words):
        return self.run_until(job, lambda job: words in (
            self.entry(job, server)['reason'] or ''))

    def consumers(self, host):
        return set(self.placement.get(
            f'/resource_providers/{self._get_provider_uuid_by_host(host)}'
            f'/allocations').body['allocations'])

    def assert_whole(self, server, status, host=None):
        """Check that one host has the server, and nothing of a move is left.

        :returns: that host.
        """
        at = self.wait(server, status)[HOST]
        self.assertEqual(host or at, at)
        self.assertEqual([at] if status in ('ACTIVE', 'PAUSED') else [],
                         self.running_on(server))
        self.assertEqual([at], self.held_on(server))
        if server['image']:
            self.assert_disk_whole(server)
            self.assertNotIn(
                self.storage.key(at, server['id']), self.storage.set_aside)
        records = self.call(
            'GET', f'os-migrations?instance_uuid={server["id"]}')['migrations']
        for each in records:
            self.assertFalse(self.allocations({'id': each['uuid']}), each)
            self.assertIn(each['status'], (
                'completed', 'confirmed', 'error', 'failed', 'cancelled',
                'done', 'reverted'))
        self.assertNotIn(
            'lifecycle_drain_move', self.instance(server).system_metadata)
        return at

    def at_once(self):
        """Have each cast acted on before its sender goes on."""
        self.wire.interfere = lambda cast: cast.deliver() or True

    @contextlib.contextmanager
    def holding(self, step):
        """Keep back the casts of one step, and yield them."""
        held, earlier = [], self.wire.interfere

        def interfere(cast):
            if cast.body.get('args', {}).get('step') == step:
                held.append(cast)
                return True
            return earlier and earlier(cast)

        self.wire.interfere = interfere
        try:
            yield held
        finally:
            self.wire.interfere = earlier

    def hold_live_migrations(self):
        """Let none converge until the gate opens, or it is aborted."""
        gate = self.gate()

        def converges(uuid):
            gate.arrivals.append(uuid)
            aborted = self.storage.aborted[uuid]
            self.until(lambda: aborted.is_set() or gate.is_open)
            return not aborted.is_set()

        self.storage.converges = converges
        return gate

# SPDX-License-Identifier: Apache-2.0
"""Helpers for tests of the trash."""

import contextlib
from unittest import mock

from nova import objects

from nova_lifecycle.tests.functional import base

TRASH = 'os-lifecycle/trash'


class TrashTestCase(base.LifecycleTestCase):

    def delete(self, server, status=204, api=None):
        return self.call(
            'DELETE', f'servers/{server["id"]}', status=status,
            api=api or self.api)

    def trash(self, server, api=None):
        self.delete(server, api=api)
        self.until(lambda: (
            not self.exists(server) or
            self.show(server)['status'] == 'SOFT_DELETED'))
        self.assert_trashed(server)
        return server

    def restore(self, server, status='ACTIVE'):
        self.act(server, 'restore', status=202)
        self.until(lambda: not self.instance(server).task_state)
        self.assertEqual(status, self.show(server)['status'])

    def bring_to(self, server, action, status, body=None):
        self.act(server, action, body, api=self.admin_api)
        self.wait(server, status)
        return server

    def entry(self, server, api=None):
        return self.call('GET', f'{TRASH}/{server["id"]}', api=api)['server']

    def put(self, server, status=200, **values):
        return self.call(
            'PUT', f'{TRASH}/{server["id"]}', {'server': values}, status)

    def listed(self, query='', api=None):
        return [each['id'] for each in self.call(
            'GET', f'{TRASH}?{query}', api=api or self.api)['servers']]

    def set_retention(self, **values):
        return self.call(
            'PUT', f'os-lifecycle/retentions/{self.api.project_id}',
            {'retention': values})['retention']

    def expire(self):
        self.advance(base.DAY + 2)
        self.run_workers()

    def snapshot_of(self, server):
        return self.instance(server).system_metadata['shelved_image_id']

    def break_driver(self, method, error=None):
        return mock.patch.object(
            self.DRIVER, method, side_effect=error or RuntimeError('broken'))

    @contextlib.contextmanager
    def just_before(self, owner, name, rival):
        """Let a rival run to its end, between a read and the next write."""
        real = getattr(owner, name)
        rivals = [rival]

        def rival_first(*args, **kwargs):
            if rivals:
                rivals.pop()()
            return real(*args, **kwargs)

        with mock.patch.object(owner, name, rival_first):
            yield
        self.assertEqual([], rivals)

    @contextlib.contextmanager
    def stock(self):
        self.flags(enabled_plugins=[])
        yield
        self.flags(enabled_plugins=['lifecycle'])

    def lock_as_admin(self, server):
        self.act(server, 'lock', api=self.admin_api)

    def mapping(self, server):
        return objects.InstanceMapping.get_by_instance_uuid(
            self.ctxt, server['id'])

    def assert_trashed(self, server):
        self.assertTrue(self.exists(server), 'The server was destroyed')
        shown = self.show(server)
        self.assertEqual(
            ('SOFT_DELETED', None), (shown['status'], shown[base.TASK_STATE]))

    def assert_purged(self, server):
        self.assertFalse(self.exists(server), 'The server is still there')
        self.assertEqual({}, self.allocations(server))
        self.assertEqual([], self.ports(server))
        self.assertEqual(
            [], list(self.cinder.volume_ids_for_instance(server['id'])))

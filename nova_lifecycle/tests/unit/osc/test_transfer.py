# SPDX-License-Identifier: Apache-2.0
"""``openstack server transfer``."""

import types
from unittest import mock

from nova_lifecycle.osc import transfer
from nova_lifecycle.tests.unit.osc import base

ACTION = '/os-lifecycle/servers/web/action'
ITEM = {'kind': 'volume', 'id': 'v1', 'detail': 'It is encrypted.'}
LINE = 'web --to-user bob'


def shown(status, **fields):
    return {'transfer': {
        'id': 't1', 'status': status, 'message': None, 'changes': [],
        'blockers': [], 'warnings': [], **fields}}


class TransferTest(base.CommandTestCase):

    def setUp(self):
        super().setUp()

        def find(name, **kwargs):
            return types.SimpleNamespace(id=name)

        self.manager.compute = mock.Mock(find_server=find)
        self.manager.network = mock.Mock(find_network=find)
        self.identity.find_user = self.identity.find_project = find

    def test_several_servers_are_one_request(self):
        self.reply('POST', ACTION, shown('preparing', warnings=['Mind keys']))
        self.run_command(
            transfer.TransferServer,
            'web db --to-user bob --to-project p2 --network n2')
        self.assertEqual([('POST', ACTION, {'transfer': {
            'user_id': 'bob', 'project_id': 'p2', 'network_id': 'n2',
            'with_servers': ['db'], 'dry_run': False}})], self.changes())
        self.assertIn('t1 is preparing', self.app.stderr.getvalue())
        self.assertIn('Mind keys', self.log.output)

    def test_a_dry_run_lists_what_cannot_move_and_fails(self):
        self.reply('POST', ACTION, shown('blocked', id=None, blockers=[ITEM]))
        self.assertIn('cannot move', self.run_failing(
            transfer.TransferServer, f'{LINE} --dry-run --wait'))
        self.assertIn('It is encrypted.', self.app.stdout.getvalue())

    def test_wait_fails_with_the_reason_for_an_undo(self):
        self.reply('POST', ACTION, shown('preparing'))
        self.reply('GET', '/os-lifecycle/transfers/t1', shown('moving'),
                   shown('undone', message='No room.'))
        self.assertIn('No room.', self.run_failing(
            transfer.TransferServer, f'{LINE} --wait'))

    def test_an_older_cloud(self):
        self.use_cloud('1.5')
        self.assertIn('1.6', self.run_failing(transfer.TransferServer, LINE))
        self.assertEqual([], self.changes())

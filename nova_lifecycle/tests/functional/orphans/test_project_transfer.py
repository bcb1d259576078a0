# SPDX-License-Identifier: Apache-2.0
"""Give a whole deleted project to another."""

from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.orphans import neighbours
from nova_lifecycle.tests.functional.orphans import project_base
from nova_lifecycle.tests.functional.transfer import base

GONE, HEIR = project_base.GONE, base.NEW
TO_HEIR = {'project_id': HEIR, 'user_id': base.CAROL}


class TransferTest(base.TransferTestCase, project_base.ProjectTestCase):

    def setUp(self):
        super().setUp()
        near = self.near
        self.web, self.old = self.boot(), self.boot()
        self.call('DELETE', f'servers/{self.old["id"]}')
        self.wait(self.old, 'SOFT_DELETED')
        self.volume = near.add('volume', GONE)
        self.snapshot = near.add('snapshot', GONE, volume_id=self.volume)
        self.image = self.glance.create(None, {'owner': GONE})['id']
        near.add('image', GONE, id=self.image)
        self.stay = {near.add('image', GONE, visibility='public'),
                     near.add('backup', GONE), near.add('network', GONE)}
        near.interfere = self.mirror_owners
        self.delete_project()

    def mirror_owners(self, method, path):
        """A transfer changes Nova's own fakes of Cinder and Glance."""
        for kind, id, owner in (
            ('volume', self.volume, self.volumes.owners[self.volume]),
            ('snapshot', self.snapshot, self.volumes.owners[self.volume]),
            ('image', self.image, self.glance.images[self.image]['owner']),
        ):
            self.near.items[kind][id][neighbours.KINDS[kind].owner] = owner

    def planned(self, fate):
        plan = self.decide('transfer', 200, dry_run=True, **TO_HEIR)
        return {each['id']: each['reason']
                for each in plan['transfer']['resources']
                if each['fate'] == fate}

    def owners(self):
        return {self.instance(self.web).project_id,
                self.instance(self.old).project_id,
                self.volumes.owners[self.volume],
                self.glance.images[self.image]['owner']}

    def await_end(self):
        self.until(
            lambda: self.passes() or not self.listed()[GONE]['pending'])
        return self.listed()[GONE]

    def test_all_that_can_follow_does_and_the_rest_is_purged(self):
        self.order(self.web, 'quarantine')
        self.wait(self.web, 'SHUTOFF')
        self.passes()
        self.assertEqual(
            ({self.web['id'], self.old['id'], self.volume, self.snapshot,
              self.image}, self.stay, {GONE}),
            (set(self.planned('move')), set(self.planned('stay')),
             self.owners()))
        self.decide('transfer', **TO_HEIR)
        self.assertIn('has not ended', self.project_refusal('approve'))
        self.near.down.add(neighbours.GLANCE)
        self.passes()
        self.assertEqual({GONE}, self.owners())
        self.near.down.clear()

        ended = self.await_end()
        self.assertEqual(
            ({HEIR}, None, self.stay),
            (self.owners(), ended['note'],
             {each['id'] for each in ended['resources']}))
        self.assert_state(self.web, None, 'ACTIVE', locked=False)
        self.assertEqual('transferred', self.trail()[-1][0])
        self.decide('approve', grace_period=0)
        self.assertIn(
            'Release it', self.project_refusal('transfer', **TO_HEIR))
        self.await_purge()
        self.assertEqual(['backup', 'network'],
                         [kind for kind, _id in self.near.deleted])

    def test_with_anything_blocked_nothing_changes(self):
        self.project_refusal('transfer', 400, project_id=HEIR, user_id='bob')
        self.volumes.fields[self.volume]['encrypted'] = True
        self.assertIn('encrypted', self.planned('blocked')[self.volume])
        self.volumes.fields.clear()
        self.volumes.quota['volumes'] = 0
        self.assertEqual([HEIR], list(self.planned('blocked')))
        self.assertIn('nothing was changed',
                      self.project_refusal('transfer', **TO_HEIR))
        self.passes(2)
        self.assertEqual({GONE}, self.owners())

    def test_if_the_servers_move_is_undone_nothing_else_moves(self):
        self.decide('transfer', **TO_HEIR)
        for worker in self.lifecycle.plugin.running_workers():
            if worker.name() == 'orphans.Projects':
                worker.run_once(raise_on_error=True)
        (move,) = self.call(
            'GET', base.TRANSFERS, headers=cloud.LATEST)['transfers']
        self.call('DELETE', f'{base.TRANSFERS}/{move["id"]}',
                  headers=cloud.LATEST)
        self.assertIn('was undone', self.await_end()['note'])
        self.assertEqual({GONE}, self.owners())

        self.decide('transfer', **TO_HEIR)
        self.assertIsNone(self.await_end()['note'])
        self.assertEqual({HEIR}, self.owners())

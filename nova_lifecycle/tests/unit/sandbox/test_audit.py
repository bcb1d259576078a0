# SPDX-License-Identifier: Apache-2.0
"""The audit notices each way in which the services can disagree."""

import testtools

from nova_lifecycle_sandbox.trials import audit

LISTS = ('allocations', 'ports', 'attachments', 'snapshots', 'guests',
         'running', 'disks', 'rbd_disks')


def healthy():
    return audit.Facts(
        servers={
            'on': audit.Server('ACTIVE', host='h1', volumes=('v',)),
            'trashed': audit.Server(
                'SOFT_DELETED', host='h2', rbd_disks=('disk',)),
            'away': audit.Server('SHELVED_OFFLOADED', in_snapshot=True)},
        allocations=[('on', 'h1'), ('trashed', 'h2')],
        ports=[('on', 'h1'), ('trashed', 'h2'), ('away', '')],
        attachments=[('on', 'v')],
        snapshots=[('away', 'active')],
        guests=[('on', 'h1'), ('trashed', 'h2')],
        running=[('on', 'h1')],
        disks=[('on', 'disk'), ('trashed', 'disk')],
        rbd_disks=[('trashed', 'disk')],
        in_pools={'volume-v'}, listed={'volume-v'})


class AuditTest(testtools.TestCase):

    def assert_finds(self, kind, facts):
        self.assertEqual(
            [kind], [text.split(':')[0] for text in audit.problems(facts)])

    def test_a_healthy_cloud(self):
        self.assertEqual([], list(audit.problems(healthy())))

    def test_anything_held_for_no_server_is_a_leak(self):
        for name in LISTS:
            facts = healthy()
            getattr(facts, name).append(('gone', 'h1'))
            self.assert_finds('leaked', facts)

    def test_anything_missing_is_wrong(self):
        for name in LISTS:
            facts = healthy()
            del getattr(facts, name)[0]
            self.assert_finds('wrong', facts)

    def test_anything_held_twice_is_wrong(self):
        for name in LISTS:
            facts = healthy()
            getattr(facts, name).append(('on', 'h2'))
            self.assert_finds('wrong', facts)

    def test_ceph_holds_what_glance_and_cinder_list(self):
        for kind, name in (('leaked', 'in_pools'), ('wrong', 'listed')):
            facts = healthy()
            getattr(facts, name).add('image@snap')
            self.assert_finds(kind, facts)

    def test_a_trashed_guest_must_be_off(self):
        facts = healthy()
        facts.running.append(('trashed', 'h2'))
        self.assert_finds('wrong', facts)

    def test_a_task_or_an_error_is_stuck(self):
        for change in ({'task': 'powering-off'}, {'status': 'ERROR'},
                       {'status': 'SHELVED'}):
            facts = healthy()
            vars(facts.servers['on']).update(change)
            self.assert_finds('stuck', facts)

    def test_a_released_server_has_no_port(self):
        facts = healthy()
        facts.servers['trashed'].released = True
        self.assert_finds('wrong', facts)
        facts.ports.remove(('trashed', 'h2'))
        self.assertEqual([], list(audit.problems(facts)))

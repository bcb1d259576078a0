# SPDX-License-Identifier: Apache-2.0
"""A rebuild keeps the old disk, and can be undone."""

from unittest import mock

from nova import exception
from nova import objects
from nova.tests import fixtures as nova_fixtures

from nova_lifecycle.adapters import glance
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.evacuation import base as evacuation
from nova_lifecycle.tests.functional.orphans import base as orphans
from nova_lifecycle.tests.functional import services
from nova_lifecycle.tests.functional.stop import base as stop

VOLUME = nova_fixtures.CinderFixture.IMAGE_BACKED_VOL
OLD = {'key_name': 'old', 'user_data': 'b2xk', 'metadata': {'age': 'old'}}
NEW = {'key_name': 'new', 'user_data': 'bmV3', 'metadata': {'age': 'new'}}
AWAY = exception.GlanceConnectionFailed(server='', reason='away')


class RebuildTestCase(stop.PowerTestCase):

    def setUp(self):
        super().setUp()
        self.set_options(rebuild_retention=base.HOUR)
        self.new_image = self.image(os_distro='new')
        for name in ('old', 'new'):
            self.call('POST', 'os-keypairs', {'keypair': {
                'name': name, 'public_key': f'{orphans.PUBLIC_KEY} {name}',
            }}, api=self.api)

    def rebuild(self, server, ends='ACTIVE', status=202):
        reply = self.act(
            server, 'rebuild', {'imageRef': self.new_image, **NEW}, status)
        if ends:
            self.wait(server, ends)
        return reply

    def undo(self, server, ends='ACTIVE', status=202, **options):
        reply = self.ours(
            'POST', server, '/action', {'undo_rebuild': options or None},
            status)
        self.wait(server, ends)
        return reply

    def copies(self, server):
        return self.ours('GET', server, '/disk-copies')['disk_copies']

    def assert_has(self, server, settings):
        shown, instance = self.show(server), self.instance(server)
        image = base.IMAGE if settings is OLD else self.new_image
        self.assertEqual(
            (settings, [settings['key_name']], settings is NEW),
            ({'key_name': shown['key_name'], 'metadata': shown['metadata'],
              'user_data': shown['OS-EXT-SRV-ATTR:user_data']},
             [each.name for each in instance.keypairs],
             'image_os_distro' in instance.system_metadata))
        self.assertEqual(image if shown['image'] else '', instance.image_ref)

    def assert_as_it_was(self, server, status='ACTIVE'):
        self.assertIn('Not rebuilt; the server is as it', self.reason(server))
        self.wait(server, status)
        self.assert_has(server, OLD)
        self.assertEqual(status == 'ACTIVE', bool(self.running_on(server)))
        self.assertEqual([], self.copies(server))

    def pass_time(self, seconds):
        self.advance(seconds)
        self.run_workers()


class LocalDiskTest(RebuildTestCase):

    def test_undo_and_its_undo(self):
        server = self.boot(**OLD)
        self.assertIn('no rebuild to undo', str(self.undo(server, status=409)))
        self.rebuild(server)
        self.assertEqual('fresh', self.disk(server))
        (copy,), (image,) = self.copies(server), self.snapshots()
        self.assertEqual(
            (base.IMAGE, 'old', copy['expires_at'], True, True),
            (copy['image_id'], copy['key_name'],
             self.settings(server)['undo_rebuild_until'], image['protected'],
             image['os_hidden']))
        self.storage.disks[server[base.HOST], server['id']] = 'since'

        self.undo(server)
        self.assert_disk_whole(server)
        self.assert_has(server, OLD)
        self.assertEqual(base.IMAGE, objects.RequestSpec.get_by_instance_uuid(
            self.ctxt, server['id']).image.id)
        self.undo(server)
        self.assertEqual('since', self.disk(server))
        self.assert_has(server, NEW)

        self.pass_time(base.HOUR - 60)
        self.assertEqual(3, len(self.snapshots()))
        self.pass_time(120)
        self.assertEqual([], self.snapshots())
        self.assertIsNone(self.settings(server)['undo_rebuild_until'])

    def test_later_rebuilds_never_discard_the_first_copy(self):
        self.set_options(rebuild_max_copies=2)
        server = self.boot(**OLD)
        self.act(server, 'os-stop')
        self.wait(server, 'SHUTOFF')
        for _ in range(2):
            self.rebuild(server, 'SHUTOFF')
        self.assertIn('2 copies', str(self.rebuild(server, 'SHUTOFF', 409)))
        second, first = (each['id'] for each in self.copies(server))
        self.ours('DELETE', server, f'/disk-copies/{second}', status=404,
                  api=self.other_api)
        self.ours('DELETE', server, f'/disk-copies/{second}', status=204)
        self.assertEqual([first], [each['id'] for each in self.snapshots()])
        self.undo(server, 'SHUTOFF', 404, copy_id=second)
        self.rebuild(server, 'SHUTOFF')
        self.undo(server, 'SHUTOFF', copy_id=first)
        self.assert_disk_whole(server)
        self.settings(server, protected=True)
        self.undo(server, 'SHUTOFF', 409)
        self.ours('DELETE', server, f'/disk-copies/{first}', status=409)

    def test_copies_follow_it_into_the_trash_and_go_at_its_purge(self):
        server = self.boot(**OLD)
        self.rebuild(server)
        self.call('DELETE', f'servers/{server["id"]}')
        self.wait(server, 'SOFT_DELETED')
        self.run_workers()
        self.undo(server, 'SOFT_DELETED', 409)
        self.act(server, 'restore')
        self.wait(server, 'ACTIVE')
        self.undo(server)
        self.assert_disk_whole(server)
        self.call('DELETE', f'servers/{server["id"]}')
        self.wait(server, 'SOFT_DELETED')
        self.act(server, 'forceDelete')
        self.wait_gone(server)
        self.run_workers()
        self.assertEqual([], self.snapshots())

    def test_disk_that_cannot_be_kept_is_not_rebuilt(self):
        server = self.boot(**OLD)
        for owner, name, error in (
            (self.DRIVER, 'snapshot', OSError()),
            (glance, 'check_snapshot', AWAY),
        ):
            with mock.patch.object(owner, name, side_effect=error):
                self.rebuild(server)
            self.assert_as_it_was(server)
            self.assert_disk_whole(server)
            self.assertEqual([], self.snapshots())
        self.run_workers()
        self.assertEqual(base.IMAGE, objects.RequestSpec.get_by_instance_uuid(
            self.ctxt, server['id']).image.id)
        with mock.patch('nova_lifecycle.adapters.nova.rpc.ask_host',
                        return_value=NotImplemented):
            self.assertIn('lacks', str(self.rebuild(server, status=409)))

    def test_lost_cast_and_restart_of_its_host(self):
        server = self.boot(**OLD)
        with self.lost_cast('rebuild_instance') as cast:
            self.rebuild(server, None)
            self.until(lambda: cast.called)
        self.pass_time(301)
        self.assert_as_it_was(server)
        with self.killed_at(self.DRIVER, 'snapshot'):
            self.rebuild(server, None)
        self.restart_host(server[base.HOST])
        self.pass_time(301)
        self.wait(server, 'ACTIVE')
        self.assert_has(server, OLD)
        self.assert_disk_whole(server)
        self.assertEqual([server[base.HOST]], self.running_on(server))

    def test_rebuild_that_fails_after_the_copy_can_be_undone(self):
        server = self.boot(**OLD)
        with mock.patch.object(self.DRIVER, 'spawn', side_effect=OSError):
            self.rebuild(server, 'ERROR')
        self.undo(server)
        self.assert_disk_whole(server)
        self.assert_has(server, OLD)

    def test_copy_outlives_a_deadline_that_passes_during_its_undo(self):
        server = self.boot(**OLD)
        self.rebuild(server)
        (copy,) = self.copies(server)
        with self.held_at(self.DRIVER, 'spawn') as reached:
            self.ours('POST', server, '/action', {'undo_rebuild': None})
            reached()
            self.pass_time(2 * base.HOUR)
            self.assertIn(copy['id'], self.glance.images)
        self.wait(server, 'ACTIVE')
        self.assert_disk_whole(server)

    def test_offloaded(self):
        server = self.offload(self.boot(**OLD))
        self.rebuild(server, stop.OFFLOADED)
        self.start(server)
        self.run_workers()
        self.assertEqual('fresh', self.disk(server))
        self.offload(server)
        self.undo(server, stop.OFFLOADED)
        self.assert_has(server, OLD)
        (copy,) = self.copies(server)
        self.assertEqual(self.new_image, copy['image_id'])
        self.pass_time(2 * base.HOUR)
        self.assert_starts_whole(server)

    def test_offloaded_rebuild_that_nova_refuses_changes_nothing(self):
        server = self.offload(self.boot(**OLD))
        self.act(server, 'rebuild', {'imageRef': base.IMAGE, 'key_name': 'x'},
                 400)
        self.pass_time(2 * base.HOUR)
        self.assert_starts_whole(server)


class VolumeTest(RebuildTestCase):

    def setUp(self):
        super().setUp()
        self.volumes = self.useFixture(services.VolumeContents(self)).data
        self.server = self.boot_from_volume(**OLD)
        self.volumes[VOLUME] = 'data'

    def hosts_of_volume(self):
        return [(each['connector'] or {}).get('host') for each in
                self.cinder.volume_to_attachment[VOLUME].values()]

    def rebuild_and_undo(self, status):
        self.rebuild(self.server, status)
        self.assertEqual('fresh', self.volumes[VOLUME])
        (image,) = self.snapshots()
        self.assertTrue(image['protected'] and image['os_hidden'])
        self.undo(self.server, status)
        self.assertEqual('data', self.volumes[VOLUME])
        self.assert_has(self.server, OLD)
        self.assertEqual([self.show(self.server)[base.HOST]],
                         self.hosts_of_volume())
        self.act(self.server, 'forceDelete')
        self.assertEqual([], self.snapshots())

    def test_on_a_host(self):
        self.rebuild_and_undo('ACTIVE')

    def test_offloaded(self):
        self.offload(self.server)
        self.rebuild_and_undo(stop.OFFLOADED)

    def test_rebuild_that_leaves_the_volume_makes_no_copy(self):
        self.act(self.server, 'rebuild', {'imageRef': base.IMAGE},
                 api=self.client('2.92'))
        self.wait(self.server, 'ACTIVE')
        self.assertEqual([], self.snapshots())
        self.assertEqual('data', self.volumes[VOLUME])

    def test_volume_is_taken_back_after_a_failure_or_a_crash(self):
        with mock.patch.object(glance, 'hide', side_effect=AWAY):
            self.rebuild(self.server)
        self.assert_as_it_was(self.server)
        with self.killed_at(glance, 'hide'):
            self.rebuild(self.server, None)
        self.assertEqual([], self.hosts_of_volume())
        self.pass_time(301)
        self.wait(self.server, 'ACTIVE')
        self.assert_has(self.server, OLD)
        self.assertEqual(('data', [self.server[base.HOST]]),
                         (self.volumes[VOLUME], self.hosts_of_volume()))


class EvacuationTest(evacuation.EvacuationTestCase):

    def test_makes_no_copy_and_calls_off_a_rebuild_that_had_not_begun(self):
        self.flags(rebuild_retention=base.HOUR, group='lifecycle')
        server = self.boot(metadata={'a': '1'})
        images = set(self.glance.images)
        with self.lost_cast('rebuild_instance') as cast:
            self.act(
                server, 'rebuild', {'imageRef': base.IMAGE, 'metadata': {}})
            self.until(lambda: cast.called)
        self.fail_host('host1')
        self.empty()
        self.assert_disk_whole(server)
        self.assertEqual({'a': '1'}, self.show(server)['metadata'])
        self.assertEqual(images, set(self.glance.images))

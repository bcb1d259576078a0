# SPDX-License-Identifier: Apache-2.0
"""An interrupted transfer is finished or undone, and loses nothing."""

import contextlib
import itertools
from unittest import mock

from cinderclient import exceptions as cinder_exceptions
from keystoneauth1 import exceptions as ks_exceptions
import oslo_messaging as messaging

from nova_lifecycle.tests.functional import base as functional
from nova_lifecycle.tests.functional.transfer import base
from nova_lifecycle.transfer import job
from nova_lifecycle.transfer import store

OLD, NEW = base.OLD, base.NEW
ALICE, CAROL = base.ALICE, base.CAROL


class Killed(BaseException):
    """Ends a conductor, past every ``except Exception``."""


def failing_at(call, error, after=0):
    seen = itertools.count()

    def before(name):
        if name == call and next(seen) >= after:
            raise error

    return before


class FaultsTest(base.TransferTestCase):

    def setUp(self):
        super().setUp()
        self.server = self.boot_equipped()
        self.before = self.outside()

    def heal(self):
        self.volumes.before = self.networks.before = lambda name: None

    def assert_done(self, transfer):
        self.assertEqual('done', self.follow(transfer)['status'])
        self.wait(self.server, 'ACTIVE')
        self.assertEqual({(CAROL, NEW)}, self.records(self.server))
        self.assert_whole_in(NEW, self.server)

    def assert_undone(self, transfer, why):
        ended = self.follow(transfer)
        self.assertEqual('undone', ended['status'])
        self.assertIn(why, ended['message'])
        self.wait(self.server, 'ACTIVE')
        self.assertEqual({(ALICE, OLD)}, self.records(self.server))
        self.assertEqual(self.before, self.outside())
        self.assert_whole_in(OLD, self.server)

    def stuck(self, error, after):
        """Begin a transfer, and have Cinder fail to accept a volume."""
        self.volumes.before = failing_at('accept', error, after)
        return self.follow(
            self.ask(self.server), lambda now: now['status'] == 'moving')

    def cancel(self, transfer, status):
        self.call('DELETE', f'{base.TRANSFERS}/{transfer["id"]}', None, status,
                  headers=functional.LATEST)

    def test_a_conductor_dies_at_each_write(self):
        self.stop(self.server, 'retain')
        self.wait(self.server, 'SHUTOFF')
        save, left = store.save, 0

        def count_down(name):
            nonlocal left
            if name not in ('get', 'list'):
                left -= 1
            # It stays dead, so that it runs no "finally" either.
            if left < 0:
                raise Killed()

        owners = itertools.cycle([(CAROL, NEW), (ALICE, OLD)])
        for writes in itertools.count():
            user_id, project_id = next(owners)
            transfer = self.ask(
                self.server, user_id=user_id, project_id=project_id)
            left = writes
            self.volumes.before = self.networks.before = count_down
            with contextlib.suppress(Killed), mock.patch.object(
                store, 'save', lambda *args: count_down('save') or save(*args),
            ):
                self.run_transfers()
            self.heal()
            for id in self.server['disks']:
                self.assertTrue(self.cinder.volume_to_attachment[id])
            self.advance(job.CLAIM_SECONDS)
            ended = self.follow(transfer)
            self.run_transfers()
            self.assertEqual('done', ended['status'], (writes, ended))
            self.assertEqual(
                {(user_id, project_id)}, self.records(self.server))
            self.assert_whole_in(project_id, self.server)
            if left >= 0:
                break
        self.assertGreater(writes, 25)

    def test_refused_before_a_volume_has_moved(self):
        self.volumes.before = failing_at(
            'accept', cinder_exceptions.OverLimit(413, 'No room'))
        self.assert_undone(self.ask(self.server), 'No room')

    def test_refused_after_a_volume_has_moved(self):
        transfer = self.stuck(cinder_exceptions.OverLimit(413, 'No room'), 1)
        self.advance(functional.DAY)
        self.run_workers()
        now = self.read(transfer)
        self.assertEqual('moving', now['status'])
        self.assertIn('No room', now['message'])
        self.assertEqual(['in-use'] * 2, list(
            map(self.volumes.status, self.server['disks'])))
        self.cancel(transfer, 409)
        path = f'servers/{self.server["id"]}'
        self.refused(409, 'DELETE', path)
        for action, body in (
            ('os-start', None), ('forceDelete', None), ('shelve', None),
            ('reboot', {'type': 'HARD'}), ('evacuate', {}),
            ('os-resetState', {'state': 'active'}),
        ):
            self.act(self.server, action, body, 409, self.admin_api)
        self.restart_host('host1')
        self.assertEqual('SHUTOFF', self.show(self.server)['status'])
        self.heal()
        self.assert_done(transfer)

    def test_a_service_that_is_away(self):
        transfer = self.stuck(ks_exceptions.ConnectFailure('away'), 0)
        self.assertIn('away', transfer['message'])
        self.advance(600)
        self.assert_undone(transfer, 'took too long')

    def test_called_off(self):
        self.networks.before = failing_at(
            'create_port', ks_exceptions.ConnectFailure('away'))
        transfer = self.follow(
            self.ask(self.server), lambda now: 'away' in now['message'])
        self.cancel(transfer, 202)
        self.assert_undone(transfer, 'called it off')

    def test_what_changed_before_the_hold_is_seen(self):
        transfer = self.ask(self.server)
        self.volumes.fields[self.server['disks'][1]]['encrypted'] = True
        self.assert_undone(transfer, 'encrypted')

    def test_a_host_without_the_plugin(self):
        with self.failing(
            'nova_lifecycle.transfer.on_host.Endpoint.is_off_for_transfer',
            messaging.UnsupportedVersion('1.0'),
        ):
            self.assert_undone(self.ask(self.server), 'lacks this release')

    def let_a_rival_attach(self, after):
        """Take the volume that looks free once this many have moved."""
        offers, attachments = itertools.count(), []

        def attach(name):
            if name == 'create' and next(offers) == after:
                (free,) = (id for id in self.server['disks']
                           if self.volumes.status(id) == 'available')
                attachments.append(self.cinder.fake_attachment_create(
                    None, free, 'rival', {'host': 'elsewhere'})['id'])

        self.volumes.before = attach
        return attachments

    def test_a_rival_attaches_while_the_volume_looks_free(self):
        self.let_a_rival_attach(after=0)
        ended = self.follow(self.ask(self.server))
        self.assertEqual('undone', ended['status'])
        self.assertEqual([OLD, OLD], [
            self.volumes.owners[id] for id in self.server['disks']])
        # Two guests must not write to it.
        self.assertIn('left stopped', ' '.join(ended['warnings']))
        self.wait(self.server, 'SHUTOFF')

    def test_it_waits_for_a_rival_once_a_volume_has_moved(self):
        attachments = self.let_a_rival_attach(after=1)
        transfer = self.follow(self.ask(self.server), until=lambda now: (
            'rival has it too' in (now['message'] or '')))
        self.assertEqual('moving', transfer['status'])
        self.cinder.fake_attachment_delete(None, *attachments)
        self.assert_done(transfer)

    def test_its_address_is_taken_in_between(self):
        def take(name):
            if name == 'update_port' and (
                    self.server['port']['id'] not in self.network.ports):
                self.heal()
                self.network.create_port({'port': {
                    'fixed_ips': self.server['port']['fixed_ips']}})

        self.networks.before = take
        self.assertIn('which was taken',
                      ' '.join(self.transfer(self.server)['warnings']))
        (port,) = self.ports(self.server)
        self.assertEqual(
            self.server['port']['mac_address'], port['mac_address'])
        self.assertEqual(1, len(port['fixed_ips']))

    def lose_host(self):
        """Return the job that evacuates it."""
        self._start_compute('host2')
        self.fail_host('host1')
        return self.call('POST', 'os-lifecycle/evacuations', {
            'evacuation': {'host': 'host1'}})['evacuation']

    def assert_evacuated(self):
        self.until(lambda: self.run_workers() or (
            'host2' in self.running_on(self.server)), 'the evacuation')
        self.wait(self.server, 'ACTIVE')
        self.assert_disk_whole(self.server)

    def test_its_host_dies_after_a_volume_has_moved(self):
        transfer = self.stuck(ks_exceptions.ConnectFailure('away'), 1)
        job = self.lose_host()
        self.run_workers()
        self.assertIn('being transferred', str(self.call(
            'GET', f'os-lifecycle/evacuations/{job["id"]}')))
        self.heal()
        self.run_transfers()
        self.assertEqual('done', self.read(transfer)['status'])
        self.advance(600)
        self.assert_evacuated()
        self.assert_done(transfer)

    def test_its_host_dies_while_it_waits(self):
        transfer = self.stuck(ks_exceptions.ConnectFailure('away'), 0)
        self.lose_host()
        self.run_transfers()
        ended = self.read(transfer)
        self.assertEqual('undone', ended['status'])
        self.assertIn('held up the evacuation', ended['message'])
        self.assert_evacuated()
        self.assert_whole_in(OLD, self.server)

    def test_the_trash_waits(self):
        self.call('DELETE', f'servers/{self.server["id"]}')
        self.wait(self.server, 'SOFT_DELETED')
        transfer = self.stuck(ks_exceptions.ConnectFailure('away'), 1)
        self.advance(2 * functional.DAY)
        for _pass in range(2):
            self.run_workers()
        self.assertEqual('networking', self.instance(self.server).task_state)
        self.heal()
        self.follow(transfer)
        self.run_workers()
        self.wait_gone(self.server)

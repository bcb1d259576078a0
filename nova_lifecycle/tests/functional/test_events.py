# SPDX-License-Identifier: Apache-2.0
"""The audit trail: who may read what, and that no event is lost."""

from unittest import mock
from urllib import parse

from nova.tests.functional.api import client
from oslo_db import exception as db_exception

from nova_lifecycle.api import microversion
from nova_lifecycle import clock
from nova_lifecycle.events import workers
from nova_lifecycle.policies import events as policies
from nova_lifecycle.runtime import audit
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.evacuation import base as evacuation
from nova_lifecycle.tests.functional.orphans import base as orphans
from nova_lifecycle.tests.functional.stop import base as stop

EVENTS = 'os-lifecycle/events'
HEADER = {microversion.HEADER: '1.3'}


class EventsMixin:

    def page(self, api=None, **params):
        return self.call('GET', f'{EVENTS}?{parse.urlencode(params)}', api=api,
                         headers=HEADER)

    def trail(self, api=None, **params):
        return self.page(api, **params)['events']

    def who_did(self, prefix, **params):
        """Return actions and their users, oldest first."""
        return [(each['action'], each['user_id'])
                for each in reversed(self.trail(**params))
                if each['action'].startswith(prefix)]

    def client_of(self, user_id, *roles):
        api = client.TestOpenStackClient(
            user_id, self.api_fixture.base_url, project_id=self.api.project_id,
            roles=list(roles))
        api.microversion = self.microversion
        return api


class ListTest(EventsMixin, base.LifecycleTestCase):
    HOSTS = ('host1',)

    def record(self, name, user_id='ann', project_id=None, action='a.done'):
        audit.record(
            self.ctxt, action, audit.Subject(user_id, name, project_id),
            {'name': name, 'host': 'host1'})

    def names(self, api=None, **params):
        return ''.join(each['server_id'] for each in self.trail(api, **params))

    def test_filters_pages_policy_and_bad_input(self):
        own, other = self.api.project_id, base.OTHER_PROJECT
        self.advance(0)
        self.record('a', project_id=own)
        self.record('b', project_id=other)
        self.advance(60)
        middle = clock.to_text(clock.now())
        self.record('c', 'bob', own, 'b.done')
        self.record('d', None)
        self.record('e', project_id=own)
        ids = {each['server_id']: each['id'] for each in self.trail()}
        reader = self.client_of('auditor', 'reader')
        for api, params, expected in (
            (self.admin_api, {}, 'edcba'),
            (self.admin_api, {'project_id': other}, 'b'),
            (self.admin_api, {'user_id': 'ann'}, 'eba'),
            (self.admin_api, {'action': 'b.done'}, 'c'),
            (self.admin_api, {'since': middle}, 'edc'),
            (self.admin_api, {'before': middle}, 'ba'),
            (self.admin_api, {'marker': ids['d'], 'limit': 2}, 'cb'),
            (self.api, {}, 'eca'),
            (self.api, {'project_id': own, 'user_id': 'ann'}, 'ea'),
            (self.api, {'server_id': 'b'}, ''),
            (reader, {'server_id': 'a'}, 'a'),
            (self.other_api, {}, 'b'),
        ):
            self.assertEqual(expected, self.names(api, **params), params)

        event = {'id': ids['c'], 'at': middle, 'action': 'b.done',
                 'user_id': 'bob', 'project_id': own, 'server_id': 'c'}
        self.assertEqual([{**event, 'detail': {'name': 'c', 'host': 'host1'}}],
                         self.trail(server_id='c'))
        self.assertEqual([{**event, 'detail': {'name': 'c'}}],
                         self.trail(self.api, server_id='c'))

        (link,) = self.page(user_id='ann', limit=2)['events_links']
        url = parse.urlsplit(link['href'])
        self.assertTrue(url.path.endswith(f'/{EVENTS}'), url)
        last = self.page(**dict(parse.parse_qsl(url.query)))
        self.assertEqual({'events': self.trail(server_id='a')}, last)

        for status, query, api in (
            (403, f'project_id={other}', self.api),
            (400, f'marker={ids["b"]}', self.api),
            *((400, query, None) for query in (
                'marker=none', 'limit=-1', 'since=today', 'server=a',
                'before=0001-01-01T00:00:00%2B01:00', 'action=', 'user_id=%00',
                f'server_id={"a" * 256}')),
        ):
            self.refused(status, 'GET', f'{EVENTS}?{query}', api=api,
                         headers=HEADER)
        self.refused(404, 'GET', EVENTS, headers={microversion.HEADER: '1.2'})
        self.policy.set_rules({policies.INDEX: '!'}, overwrite=False)
        self.refused(403, 'GET', EVENTS, headers=HEADER)

    @mock.patch.object(workers, 'BATCH', 2)
    def test_events_wait_in_a_cell_are_stored_once_and_expire(self):
        server = self.boot(name='\u00e9' * 255)
        # Forced: the conductor of the compute's cell has no API database.
        with mock.patch('nova_lifecycle.adapters.nova.rpc.has_database',
                        return_value=False), self.failing(
            'nova_lifecycle.runtime.audit.store',
            db_exception.CantStartEngineError(),
        ):
            self.call('DELETE', f'servers/{server["id"]}', api=self.api)
            self.wait(server, 'SOFT_DELETED')
            for name in 'abc':
                self.record(name)
        self.assertEqual([], self.trail())
        with self.failing('nova_lifecycle.adapters.nova.outbox.remove',
                          db_exception.DBError()):
            self.run_workers()
        self.run_workers()
        self.assertEqual('cba', self.names(user_id='ann'))
        (event,) = self.trail(action='trash.trashed')
        self.assertEqual(server['name'], event['detail']['name'])

        self.flags(event_retention=0, group='lifecycle')
        self.advance(401 * base.DAY)
        self.run_workers()
        self.wait_gone(server)
        self.assertEqual(
            [('trash.trashed', 'fake'), ('trash.purged', None)],
            self.who_did('trash.', api=self.api, server_id=server['id']))
        self.flags(event_retention=400 * base.DAY, group='lifecycle')
        self.run_workers()
        self.assertEqual([('trash.purged', None)], self.who_did(''))


class FeaturesTest(
    EventsMixin, stop.PowerMixin, evacuation.EvacuationTestCase,
):
    HOSTS = ('host1', 'host2')

    def test_stop_and_evacuation_name_who_asked(self):
        server = self.offload(self.boot())
        self.until(lambda: self.trail(action='power.offloaded'))
        host = self.start(server, api=self.client_of('bob', 'member'))[
            base.HOST]
        self.until(lambda: self.trail(action='power.started'))
        self.fail_host(host)
        job = self.start_job(host)
        self.call('DELETE', f'{evacuation.JOBS}/{job["id"]}',
                  api=self.client_of('carol', 'admin'))
        self.empty(host)
        self.assertEqual([
            ('power.offloaded', 'fake'), ('power.started', 'bob'),
            ('evacuation.created', 'admin'),
            ('evacuation.server.skipped', 'carol'),
            ('evacuation.cancelled', 'carol'), ('evacuation.created', 'admin'),
            ('evacuation.server.moved', 'admin'), ('evacuation.done', 'admin'),
        ], self.who_did(''))
        self.assertLessEqual(
            {f'lifecycle.{action}' for action, _user in self.who_did('')},
            {each['event_type'] for each in self.events()})
        seen = self.trail(self.api)
        self.assertEqual([server['id']] * 4, [e['server_id'] for e in seen])
        self.assertNotIn('host', str(seen))


class OrphansTest(EventsMixin, orphans.OrphanTestCase):

    def test_each_step_names_who_ordered_it(self):
        server = self.approved()
        self.end_grace()
        self.wait(server, 'SOFT_DELETED')
        self.assertEqual([
            ('orphan.found', None), ('orphan.quarantined', 'admin'),
            ('orphan.approved', 'admin'), ('trash.trashed', 'admin'),
            ('orphan.trashed', 'admin'),
        ], self.who_did('', server_id=server['id']))
        self.assertIn(('orphan_scan.done', 'admin'), self.who_did(''))

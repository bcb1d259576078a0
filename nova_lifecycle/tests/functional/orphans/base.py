# SPDX-License-Identifier: Apache-2.0
"""Helpers for tests of orphans."""

import fixtures
from keystoneauth1.identity import v3
from nova import objects
from nova import service_auth
from nova.tests.functional.api import client

from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.orphans import keystone

ORPHANS = 'os-lifecycle/orphans'
SCANS = 'os-lifecycle/orphan-scans'
GRACE = base.HOUR

PROJECT = 'c0ffee00c0ffee00c0ffee00c0ffee00'
ALICE = 'alice'
BOB = 'bob'
PUBLIC_KEY = ('ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QER'
              'ITFBUWFxgZGhscHR4f')


class OrphanTestCase(base.LifecycleTestCase):
    """Alice is alone in her project, until a test gives Bob a role."""

    HOSTS = ('host1',)

    def _setup_services(self):
        self.keystone = keystone.Keystone()
        self.keystone.start()
        self.addCleanup(self.keystone.stop)
        self.useFixture(fixtures.EnvironmentVariable('no_proxy', '*'))
        # Once registered, the plugin's options would be required of every
        # later test, so it goes straight into Nova's cache.
        self.flags(auth_type='v3password', group='lifecycle_auth')
        service_auth._AUTHS['lifecycle_auth'] = v3.Password(
            **self.keystone.auth_options())
        self.configure(orphan_grace_period=GRACE)
        self.before_services()
        super()._setup_services()
        self.keystone.add_member(self.admin_api.project_id, 'admin')
        self.alice = self.member(PROJECT, ALICE)

    def before_services(self):
        # Stopping the listener takes a second or so.
        self.configure(orphan_keystone_topics=[])

    def configure(self, **options):
        self.flags(group='lifecycle', **options)

    def member(self, project_id, user_id):
        self.keystone.add_member(project_id, user_id)
        api = client.TestOpenStackClient(
            user_id, self.api_fixture.base_url, project_id=project_id,
            roles=['reader', 'member'])
        api.microversion = self.microversion
        return api

    def boot(self, api=None, **kwargs):
        return super().boot(api=api or self.alice, **kwargs)

    def orphan(self, kind='user', server=None):
        """Delete the owner of one of Alice's servers, and scan."""
        server = server or self.boot()
        self.keystone.delete(kind, ALICE if kind == 'user' else PROJECT)
        self.scan()
        return server

    def quarantined(self, kind='user', server=None):
        server = self.orphan(kind, server)
        self.order(server, 'quarantine')
        self.wait(server, 'SHUTOFF')
        self.run_workers()
        return server

    def approved(self, kind='user', server=None):
        server = self.quarantined(kind, server)
        self.order(server, 'approve')
        return server

    def end_grace(self):
        self.advance(GRACE + 1)
        self.run_workers()

    def request_scan(self, **asked):
        scan = self.call('POST', SCANS, {'orphan_scan': asked}, 202)
        self.assertEqual('running', scan['orphan_scan']['status'])
        return scan['orphan_scan']

    def show_scan(self, scan):
        return self.call('GET', f'{SCANS}/{scan["id"]}')['orphan_scan']

    def scan(self, status='done', **asked):
        scan = self.request_scan(**asked)
        self.run_workers()
        scan = self.show_scan(scan)
        self.assertEqual(status, scan['status'], scan)
        return scan

    def findings(self, query=''):
        return {each['server_id']: each for each in
                self.call('GET', f'{ORPHANS}?{query}')['orphans']}

    def finding(self, server):
        return self.findings()[server['id']]

    def order(self, server, action, body=None, status=202):
        return self.call(
            'POST', f'{ORPHANS}/{server["id"]}/action', {action: body}, status)

    def refusal(self, server, action, body=None, status=409):
        (fault,) = self.order(server, action, body, status).values()
        return fault['message']

    def admin_does(self, server, action, status=None, body=None):
        self.act(server, action, body, api=self.admin_api)
        if status:
            self.wait(server, status)

    def assert_state(self, server, finding, status, locked):
        """:param finding: the finding's status, or None for no finding."""
        shown = self.wait(server, status) if status == 'ACTIVE' else (
            self.show(server))
        self.assertEqual(
            (finding, status, locked),
            (self.findings().get(server['id'], {}).get('status'),
             shown['status'], shown['locked']))

    def recorded_users(self, server):
        """Return the users that Nova's and Placement's records name."""
        uuid = server['id']
        return {
            self.instance(server).user_id,
            self.placement.get(
                f'/allocations/{uuid}', version='1.28').body['user_id'],
            *(records.get_by_instance_uuid(self.ctxt, uuid).user_id
              for records in (objects.InstanceMapping, objects.RequestSpec))}

    def steps_announced(self):
        return [event['event_type'].removeprefix('lifecycle.orphan.')
                for event in self.events('lifecycle.orphan.')]

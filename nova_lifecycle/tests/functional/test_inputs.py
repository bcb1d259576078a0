# SPDX-License-Identifier: Apache-2.0
"""A mistyped request is refused before it does anything."""

import re

from nova.api.openstack.compute import versions
from oslo_utils.fixture import uuidsentinel as uuids
import webob

from nova_lifecycle.api import microversion
from nova_lifecycle import plugin
from nova_lifecycle.tests.functional import base

ONLY_TRASHED = 'lifecycle:only_trashed'
MODE = 'lifecycle:mode'


class InputsTest(base.LifecycleTestCase):
    HOSTS = ('host1',)

    def test_every_route_refuses_what_it_does_not_take(self):
        self.boot()
        self.fail_host('host1')
        self.assertIn('in the body', self.refused(
            400, 'POST', 'os-lifecycle/evacuations?dry_run=true',
            {'evacuation': {'host': 'host1'}}))
        self.assertEqual(
            [], self.call('GET', 'os-lifecycle/evacuations')['evacuations'])

        for route in plugin.ROUTES:
            method = route.method
            headers = {microversion.HEADER: microversion.to_text(route.since)}
            path = 'os-lifecycle' + re.sub('{.*?}', uuids.any, route.path)
            for query in ('dry_run=true', 'dry_run', 'limit2=1'):
                self.assertIn(
                    f"Unknown query parameter '{query.split('=')[0]}'",
                    self.refused(
                        400, method, f'{path}?{query}', headers=headers))
            self.refused(400, method, f'{path}?%ff=1', headers=headers)
            for name in route.params:
                self.assertNotIn('Unknown query', self.request(
                    method, f'{path}?{name}=1', headers=base.LATEST).text)
            for body in (b'{"x": 1}', b'[1]', b'{', b'\xff', b'[' * 50000):
                response = self.admin_api.api_request(
                    path, method=method, body=body, headers=dict(headers))
                self.assertLess(response.status_code, 500, (path, body[:9]))
            if method == 'DELETE':
                self.assertIn('takes no body', self.refused(
                    400, method, path, {'dry_run': True}))
                self.refused(404, method, path, {})

    def test_a_mistyped_option_of_novas_own_calls(self):
        server = self.boot()
        path = f'servers/{server["id"]}'
        # Nova's later versions refuse some of these themselves.
        self.admin_api.microversion = '2.1'
        for action, options, advice in (
            *(('forceDelete', {key: True}, ONLY_TRASHED) for key in (
                'lifecycle:only_trash', 'lifecycle:only-trashed',
                'Lifecycle:only_trashed', 'lifecycle_only_trashed',
                'lifecyle:only_trashed', 'nova-lifecycle:only_trashed',
                f' {ONLY_TRASHED}', 'only_trashed', 'onlyTrashed', 'dry_run',
                'lifecycle:', MODE)),
            *(('forceDelete', {ONLY_TRASHED: value}, 'boolean')
              for value in ('true', '', 0, None, [])),
            *(('forceDelete', misplaced, ONLY_TRASHED) for misplaced in (
                ONLY_TRASHED, [ONLY_TRASHED], [{ONLY_TRASHED: True}],
                {'options': {ONLY_TRASHED: True}},
                {'lifecycle': {'only_trashed': True}})),
            ('os-stop', {'mode': 'offload'}, f'Did you mean {MODE}?'),
            ('suspend', {'lifecycle:mod': 'offload'}, f'Did you mean {MODE}?'),
            ('os-stop', {'dry_run': True}, MODE),
            ('restore', {'dry_run': True}, 'lifecycle:stopped'),
            ('pause', {MODE: 'offload'}, 'takes no'),
            ('shelve', {'LIFECYCLE:mode': 'retain'}, 'takes no'),
            ('reboot', {'type': 'HARD', MODE: 'retain'}, 'takes no'),
        ):
            self.assertIn(advice, self.refused(
                400, 'POST', f'{path}/action', {action: options}))
        for method, url, body in (
            ('POST', f'{path}/action',
             {'forceDelete': None, ONLY_TRASHED: True}),
            *(('POST', f'{path}/action?{query}', {'forceDelete': None})
              for query in (f'{ONLY_TRASHED}=true', 'only_trashed',
                            'lifecycle%3Aonly_trashed=1', 'dry_run=true')),
            ('DELETE', f'{path}?{ONLY_TRASHED}=true', None),
            ('DELETE', f'{path}?dry_run=true', None),
            ('DELETE', path, {ONLY_TRASHED: True}),
            ('GET', 'servers?lifecycle:trashed=true', None),
        ):
            self.refused(400, method, url, body)
        self.wait(server, 'ACTIVE')
        self.assertEqual(['create'], [each['action'] for each in self.call(
            'GET', f'{path}/os-instance-actions')['instanceActions']])

    def test_what_stock_nova_takes_is_left_alone(self):
        ours = {'lifecycle:priority': '1'}
        server = self.boot(name=MODE, metadata=ours)
        path = f'servers/{server["id"]}'
        specs = f'flavors/{self.flavor}/os-extra_specs'
        for method, url, body in (
            ('POST', f'{path}/metadata', {'metadata': ours}),
            ('PUT', f'{path}/metadata/lifecycle:priority', {'meta': ours}),
            ('DELETE', f'{path}/metadata/lifecycle:priority', None),
            ('POST', specs, {'extra_specs': ours}),
            ('PUT', f'{specs}/lifecycle:priority', ours),
            ('GET', f'servers?name={MODE}&tags={MODE}', None),
        ):
            self.call(method, url, body)
        self.assertIn('versions', webob.Request.blank('/').get_response(
            versions.Versions()).json)
        self.api.microversion = '2.1'
        self.call('GET', f'{path}?mode=1&lifecycle_state=2', api=self.api)
        for action, options, status in (
            ('createImage', {'name': MODE, 'metadata': ours}, 'ACTIVE'),
            ('rebuild', {'imageRef': base.IMAGE, 'metadata': ours}, 'ACTIVE'),
            ('os-stop', {'dummy': 'None'}, 'SHUTOFF'),
            ('os-start', '', 'ACTIVE'),
        ):
            self.act(server, action, options)
            self.wait(server, status)
        self.act(server, 'forceDelete', {ONLY_TRASHED: False})
        self.wait_gone(server)

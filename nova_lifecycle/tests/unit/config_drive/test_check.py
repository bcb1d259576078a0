# SPDX-License-Identifier: Apache-2.0
"""The check of Glance's images, against canned HTTP replies."""

import fixtures
from keystoneauth1 import fixture as ksa_fixture
from keystoneauth1.identity import v3
import nova.conf
from oslo_config import fixture as config_fixture
from oslo_upgradecheck import upgradecheck
import requests
from requests_mock.contrib import fixture as requests_fixture
import testtools

from nova_lifecycle.config_drive import check

KEYSTONE = 'http://keystone.test/v3'
GLANCE = 'http://glance.test'
VISIBLE = f'{GLANCE}/v2/images?visibility=all&os_hidden=false'
HIDDEN = f'{GLANCE}/v2/images?visibility=all&os_hidden=true'


def image(image_id, value=None, name='debian'):
    found = {'id': image_id, 'name': name, 'owner': 'p1'}
    return found if value is None else {**found, 'img_config_drive': value}


class CheckTest(testtools.TestCase):

    def setUp(self):
        super().setUp()
        self.http = self.useFixture(requests_fixture.Fixture())
        self.useFixture(config_fixture.Config(nova.conf.CONF)).config(
            api_servers=[GLANCE], group='glance')
        self.credentials = self.useFixture(fixtures.MockPatch(
            'nova.service_auth.get_service_auth_plugin',
            return_value=v3.Password(KEYSTONE, 'secret', user_id='u1'))).mock
        self.grant('admin')
        self.http.get(VISIBLE, json={'images': []})
        self.http.get(HIDDEN, json={'images': []})

    def grant(self, role):
        token = ksa_fixture.V3Token()
        token.add_role(name=role)
        self.http.post(
            f'{KEYSTONE}/auth/tokens', json=token,
            headers={'X-Subject-Token': 'token'})

    def warning(self):
        result = check.images()
        self.assertEqual(upgradecheck.Code.WARNING, result.code)
        return result.details

    def test_good_images(self):
        self.http.get(VISIBLE, json={'images': [
            image('a'), image('b', 'optional'), image('c', 'mandatory')]})
        self.assertEqual(upgradecheck.Code.SUCCESS, check.images().code)

    def test_lists_bad_images_from_every_page_and_hidden_ones(self):
        self.http.get(VISIBLE, json={
            'images': [image('a', 'yes'), image('b')], 'next': '/v2/images'})
        self.http.get(f'{VISIBLE}&marker=b', json={'images': [image('c', '')]})
        self.http.get(
            HIDDEN, json={'images': [image('d', ' mandatory ', '\x1b[2J')]})
        self.assertEqual([
            "a ('debian', project p1): 'yes'",
            "c ('debian', project p1): ''",
            "d ('\\x1b[2J', project p1): ' mandatory '",
        ], self.warning().splitlines()[1:])

    def test_outage_is_reported_with_what_was_found(self):
        self.http.get(VISIBLE, json={'images': [image('a', 'yes')]})
        for fault in (
            {'status_code': 503}, {'text': '<html>'},
            {'exc': requests.ConnectionError},
        ):
            self.http.get(HIDDEN, **fault)
            details = self.warning()
            self.assertIn('Not every image was checked', details)
            self.assertIn("'yes'", details)

    def test_no_credentials(self):
        self.credentials.return_value = None
        result = check.images()
        self.assertEqual(upgradecheck.Code.SUCCESS, result.code)
        self.assertIn('no credentials in [lifecycle_auth]', result.details)

    def test_credentials_that_see_too_little(self):
        self.grant('member')
        self.assertIn('lacks the admin role', self.warning())

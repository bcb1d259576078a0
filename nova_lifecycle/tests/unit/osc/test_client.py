# SPDX-License-Identifier: Apache-2.0
"""The REST client, and the look-up of projects."""

import types
from unittest import mock

from openstack import exceptions as sdk_exceptions
from osc_lib import exceptions

from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup
from nova_lifecycle.tests.unit.osc import base

THINGS = '/os-lifecycle/things'


def page(ids, marker=None, **more):
    body = {'things': [{'id': i} for i in ids], **more}
    if marker:
        body['things_links'] = [{
            'rel': 'next', 'href': f'http://inner.test/x?marker={marker}'}]
    return body


class ClientTest(base.CommandTestCase):

    def error(self, **response):
        self.http.get(base.ENDPOINT + THINGS, **response)
        return str(
            self.assertRaises(exceptions.CommandError, self.api.get, THINGS))

    def test_sends_the_microversion_and_only_the_given_filters(self):
        self.reply('GET', THINGS, {})
        self.api.get(THINGS, a=True, b=False, c=None, d='x&y=1', e=0)
        request = self.http.last_request
        self.assertEqual('1.0', request.headers[client.VERSION_HEADER])
        self.assertEqual(
            {'a': ['true'], 'd': ['x&y=1'], 'e': ['0']}, request.qs)

    def test_uses_the_highest_version_that_both_sides_allow(self):
        self.reply('GET', THINGS, {})
        for cloud, ceiling, used in (
            ('1.0', '1.3', '1.0'), ('1.2', '1.3', '1.2'),
            ('1.10', '1.3', '1.3'), ('1.3', '1.1', '1.1'),
        ):
            self.use_cloud(cloud, ceiling)
            self.api.require_plugin()
            self.api.get(THINGS)
            self.assertEqual(
                used, self.http.last_request.headers[client.VERSION_HEADER])

    def test_says_which_side_is_too_old(self):
        for cloud, ceiling, advice in (
            ('1.2', '1.3', 'this cloud has 1.2'),
            ('1.3', '1.0', '--os-lifecycle-api-version is 1.0'),
        ):
            self.use_cloud(cloud, ceiling)
            self.assertIn(advice, str(self.assertRaises(
                exceptions.CommandError, self.api.require, client.V1_3, 'X')))

    def test_version_that_is_none(self):
        self.assertIn('MAJOR.MINOR', str(self.assertRaises(
            exceptions.CommandError, self.use_cloud, '1.3', '1.x')))

    def test_error_from_nova_is_plain(self):
        self.assertEqual('It is held. (HTTP 409, req-1)', self.error(
            status_code=409, headers={'x-openstack-request-id': 'req-1'},
            json={'conflictingRequest': {'message': 'It is held.'}}))

    def test_error_page_from_a_proxy_is_not_shown(self):
        self.assertEqual('Bad Gateway (HTTP 502)', self.error(
            status_code=502, reason='Bad Gateway', text='<html>'))

    def test_success_that_is_not_json(self):
        self.assertIn('not a JSON object', self.error(text='<html>'))

    def test_stock_cloud(self):
        self.reply('GET', '/os-lifecycle', 404)
        self.assertFalse(self.api.has_feature('trash'))
        error = self.assertRaises(
            exceptions.CommandError, self.api.require_plugin)
        self.assertIn('does not run nova-lifecycle', str(error))
        self.assertEqual(1, self.http.call_count)

    def test_outage_is_not_taken_for_a_stock_cloud(self):
        self.reply('GET', '/os-lifecycle', 503)
        self.assertRaises(client.ApiError, self.api.has_feature, 'trash')

    def test_a_segment_stays_one_segment(self):
        self.assertEqual(
            '/os-lifecycle/trash/..%2Fa%3Fb', client.path('trash', '../a?b'))
        for segment in ('', '.', '..'):
            self.assertRaises(
                exceptions.CommandError, client.path, 'trash', segment)

    def test_pages_are_read_from_our_own_endpoint_with_our_filters(self):
        self.reply(
            'GET', THINGS,
            page('ab', 'b', unavailable_cells=['c1']), page('c'))
        listing = self.api.list_all(THINGS, 'things', name='n')
        self.assertEqual(list('abc'), [t['id'] for t in listing.items])
        self.assertEqual({'c1'}, listing.unavailable_cells)
        self.assertEqual(
            {'marker': ['b'], 'name': ['n']}, self.http.last_request.qs)

    def test_limit_counts_across_pages(self):
        self.reply('GET', THINGS, page('ab', 'b'), page('c', 'c'))
        self.assertEqual(
            3, len(self.api.list_all(THINGS, 'things', limit=3).items))
        self.assertEqual(
            [['3'], ['1']], [r.qs['limit'] for r in self.http.request_history])

    def test_pages_in_a_circle(self):
        self.reply('GET', THINGS, page('a', 'a'))
        self.assertRaises(
            exceptions.CommandError, self.api.list_all, THINGS, 'things')


class ProjectLookupTest(base.CommandTestCase):

    def setUp(self):
        super().setUp()
        self.manager = mock.Mock(auth_ref=types.SimpleNamespace(
            project_name='mine', project_id='p1', username='me', user_id='u1'))
        self.identity = self.manager.sdk_connection.identity

    def error(self, name):
        return str(self.assertRaises(
            exceptions.CommandError, lookup.project_id, self.manager, name))

    def test_name_in_a_domain(self):
        self.identity.find_domain.return_value.id = 'd1'
        self.identity.find_project.return_value.id = 'p2'
        self.assertEqual('p2', lookup.project_id(self.manager, 'web', 'corp'))
        self.identity.find_project.assert_called_once_with(
            'web', ignore_missing=False, domain_id='d1')

    def test_deleted_project_is_found_by_id_alone(self):
        self.identity.find_project.side_effect = (
            sdk_exceptions.NotFoundException)
        self.assertEqual('a' * 32, lookup.project_id(self.manager, 'a' * 32))
        self.assertIn("No project has the name or ID 'web'", self.error('web'))

    def test_member_finds_only_their_own(self):
        self.identity.find_project.side_effect = (
            sdk_exceptions.ForbiddenException)
        self.assertEqual('p1', lookup.project_id(self.manager, 'mine'))
        self.assertIn('may not look up', self.error('web'))

    def test_ambiguous_or_empty_name(self):
        self.identity.find_project.side_effect = (
            sdk_exceptions.DuplicateResource)
        self.assertIn('--project-domain', self.error('web'))
        self.assertIn('Give the name', self.error(''))

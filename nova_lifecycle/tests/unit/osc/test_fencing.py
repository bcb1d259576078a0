# SPDX-License-Identifier: Apache-2.0
"""``openstack host health list`` and ``openstack host fence``."""

from nova_lifecycle.osc import fencing
from nova_lifecycle.tests.unit.osc import base

HOSTS = '/os-lifecycle/hosts'
ACTION = f'{HOSTS}/host1/action'


def host(state, status=None, reason=None):
    return {'host': 'host1', 'state': state, 'reason': reason,
            'fence': status and {'status': status, 'reason': reason}}


class FencingTest(base.CommandTestCase):

    def setUp(self):
        super().setUp()
        self.reply('POST', ACTION, {'host': host('fencing', 'requested')})

    def turns(self, *hosts):
        self.reply('GET', HOSTS, *({'hosts': [each]} for each in hosts))

    def test_list(self):
        self.reply('GET', HOSTS, {
            'hosts': [host('suspect', reason='Silent.')],
            'unavailable_cells': ['cell2']})
        self.assertEqual(
            [{'Host': 'host1', 'State': 'suspect', 'Reason': 'Silent.'}],
            self.run_json(fencing.ListHealth, '--state suspect'))
        self.assertEqual({'state': ['suspect']}, self.http.last_request.qs)
        self.assertIn('cell2', self.log.output)

    def test_fence_waits_unless_told_not_to(self):
        self.turns(host('fencing', 'running'), host('down', 'done'))
        for line, state in (('host1 --no-wait', 'fencing'), ('host1', 'down')):
            self.assertEqual(
                state, self.run_json(fencing.Fence, line)['state'])

    def test_a_failure_is_an_error_even_if_the_host_was_marked(self):
        self.turns(host('down', 'failed', 'The BMC is dead.'))
        self.assertIn('was not fenced. The BMC is dead.',
                      self.run_failing(fencing.Fence, 'host1'))

    def test_a_terminal_is_asked_about_a_host_that_is_up(self):
        self.turns(host('up'))
        self.run_failing(fencing.Fence, 'host1', base.Terminal('n\n'))
        self.assertEqual([], self.changes())
        self.run_command(
            fencing.Fence, 'host1 --yes --no-wait', base.Terminal())
        self.assertEqual([('POST', ACTION, {'fence': None})], self.changes())

    def test_an_older_cloud(self):
        self.use_cloud('1.4')
        self.assertIn('API 1.5', self.run_failing(fencing.Fence, 'host1'))

# SPDX-License-Identifier: Apache-2.0
"""``host survival``."""

from nova_lifecycle.osc import survival
from nova_lifecycle.tests.unit.osc import base


def server(number, cause='no_room'):
    return {'id': f'id{number}', 'name': 'we\x1bb', 'project_id': 'p1',
            'cause': cause, 'reason': 'It has no room.'}


def host(name, at_risk=(), left=(), reason=None):
    return {
        'host': name, 'survivable': not (at_risk or reason), 'reason': reason,
        'verdict': 'any', 'servers': 12, 'at_risk': list(at_risk),
        'left': list(left)}


class SurvivalTest(base.CommandTestCase):

    def cloud(self, *hosts):
        return self.reply('GET', '/os-lifecycle/survival', {'hosts': hosts})

    def test_success_though_a_server_is_left_by_choice(self):
        asked = self.cloud(host('host1', left=[server(1, 'manual')]))
        (row,) = self.run_json(survival.ShowSurvival, 'host1')
        self.assertEqual((True, []), (row['Survivable'], row['At Risk']))
        self.assertEqual({'host': ['host1']}, asked.last_request.qs)
        (row,) = self.run_json(survival.ShowSurvival, '--servers')
        self.assertEqual(('host1', 'manual'), (row['Host'], row['Cause']))

    def test_it_prints_the_table_and_then_fails(self):
        self.cloud(host('host1', map(server, range(12))), host('host2'),
                   host('host3', reason='Its cell is away.'))
        self.assertEqual(
            'The cloud is not sure to survive the loss of 2 of 3 hosts.\n'
            'host3: Its cell is away.',
            self.run_failing(survival.ShowSurvival))
        table = self.app.stdout.getvalue()
        self.assertIn(r"id9 'we\x1bb'", table)
        self.assertIn('and 2 more', table)
        self.assertEqual(1, table.count('It has no room.'))

    def test_an_older_cloud(self):
        self.use_cloud('1.4')
        self.assertIn('API 1.5', self.run_failing(survival.ShowSurvival))

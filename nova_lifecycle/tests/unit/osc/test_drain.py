# SPDX-License-Identifier: Apache-2.0
"""The drain commands, for replies that are hard to stage."""

from nova_lifecycle.osc import drain
from nova_lifecycle.tests.unit.osc import base
from nova_lifecycle.tests.unit.osc import test_evacuation

DRAINS = '/os-lifecycle/drains'
JOB = test_evacuation.JOB
FIRST = 'cccccccc-0000-4000-8000-000000000000'


def job(status, server_status, **fields):
    return {'drain': {
        **test_evacuation.job(
            status, server_status, method='live')['evacuation'],
        'undoes': None, 'warning': None, 'evacuation_id': None, **fields}}


class DrainTest(base.CommandTestCase):

    def test_create_warns_and_waits(self):
        self.reply('POST', DRAINS,
                   (202, job('running', 'pending', warning='No margin.')))
        self.reply('GET', f'{DRAINS}/{JOB}', job('done', 'moved'))
        shown = self.run_command(
            drain.CreateDrain, 'host1 --wait --live-timeout 5m')
        self.assertRegex(shown, r'(?s)Method.*\| live ')
        self.assertIn('No margin.', self.log.output)
        self.assertIn(f'Drain {JOB} is done', self.app.stderr.getvalue())
        self.assertEqual([('POST', DRAINS, {'drain': {
            'host': 'host1', 'dry_run': False, 'allow_reboot': False,
            'confirm_resizes': False, 'live_timeout': 300}})], self.changes())

    def test_wait_names_the_evacuation_that_took_over(self):
        self.reply('GET', f'{DRAINS}/{JOB}', job(
            'incomplete', 'skipped', evacuation_id=FIRST, reason=FIRST))
        self.assertIn(
            FIRST, self.run_failing(drain.ShowDrain, f'{JOB} --wait'))

    def test_undo_by_host_can_be_repeated(self):
        earlier = job('incomplete', 'skipped', undoes=FIRST)
        self.reply('GET', DRAINS, {'drains': [earlier['drain']]})
        self.reply('POST', f'{DRAINS}/{FIRST}/action', (202, earlier))
        self.reply('GET', f'{DRAINS}/{JOB}', earlier)
        self.assertIn('left away from host1',
                      self.run_failing(drain.UndoDrain, 'host1 --wait'))

    def test_an_older_cloud_is_named(self):
        self.use_cloud('1.4')
        self.assertIn('1.5', self.run_failing(drain.CreateDrain, 'host1'))
        self.assertEqual([], self.changes())

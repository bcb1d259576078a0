# SPDX-License-Identifier: Apache-2.0
"""A host is marked only on a device's word that its power is off."""

from nova_lifecycle.fencing import check
from nova_lifecycle.tests.functional import base as functional
from nova_lifecycle.tests.functional.fencing import base

SILENCE = base.SILENCE


class DevicesTest(base.FencingTestCase):

    def setUp(self):
        super().setUp()
        self.partition('host1')

    def test_the_bmc_died_with_it(self):
        self.list_devices(host1=[self.device('bmc'), self.device('host1-pdu')])
        self.look(SILENCE)
        self.assert_health('suspect', 'fence_failed', 'No login for ***')
        self.assertEqual(
            [('status', 'bmc'), ('status', 'host1-pdu')], self.actions)
        self.look(30)
        self.assertEqual(2, len(self.actions))
        self.look(30)
        self.assertEqual(['suspect', 'failed'], self.told())

        self.set_power('host1-pdu', 'on')
        self.look(60)
        self.assert_health('down', 'fenced')
        self.assertEqual(['host1-pdu'], self.switched)
        trail = self.call(
            'GET', 'os-lifecycle/events', headers=functional.LATEST)
        for text in (self.stdlog.logger.output, self.events(), trail):
            self.assertIn('No login for ***', str(text))
            self.assertNotIn(base.PASSWORD, str(text))

    def test_every_supply_must_be_off(self):
        self.list_devices(host1=[
            {'all_of': [self.device('left'), self.device('right')]}])
        self.set_power('left', 'on')
        self.set_power('right', 'stuck')
        self.look(SILENCE)
        self.assert_health('suspect', 'fence_failed', 'Timed out')
        self.set_power('right', 'on')
        self.look(60)
        self.assert_health('down', 'fenced')
        self.assertEqual(['left', 'right', 'right'], self.switched)

    def test_devices_that_disagree(self):
        self.list_devices(host1=[self.device('bmc'), self.device('pdu')])
        self.set_power('bmc', 'stuck')
        self.set_power('pdu', 'on')
        self.look(SILENCE)
        self.assert_health('suspect', 'fence_failed', 'still reads on')

    def test_success_is_not_taken_on_trust(self):
        self.after_agent = lambda action, plug: self.set_power(plug, 'on')
        self.look(SILENCE)
        self.assert_health('suspect', 'fence_failed', 'still reads on')

    def test_the_host_returns_while_a_dead_device_is_tried(self):
        self.list_devices(host1=[self.device('bmc'), self.device('host1')])
        self.after_agent = (
            lambda action, plug: self.addresses['host1'].answer(True))
        self.look(SILENCE)
        self.assert_health('suspect', 'host_answers')
        self.assertEqual([], self.switched)

    def test_a_file_that_cannot_be_used_is_the_reason(self):
        for entry, says in (
            ([], 'lists no device for host1'),
            ([{**self.device('host1'), 'pasword': 'x'}], 'is it password?'),
            ([self.device('host2')], 'the same device'),
        ):
            self.list_devices(host1=entry)
            self.look(SILENCE)
            self.assert_health('suspect', 'no_device', says)
            refusal = self.fence(status=409)
            self.assertIn(says, refusal['message'])
        self.assertEqual([], self.actions)
        self.list_devices()
        self.look(10)
        self.assert_health('down', 'fenced')


class CheckTest(base.FencingTestCase):

    def findings(self):
        return [(result.code.name, result.details)
                for _title, result in check.findings(try_devices=True)
                if result.code.name != 'SUCCESS']

    def test_the_file_is_compared_with_the_cloud(self):
        self.flags(connection='sqlite://', group='api_database')
        self.file.chmod(0o600)
        self.assertEqual([], self.findings())

        self.file.write_text(self.file.read_text().replace('host3:', 'hots3:'))
        self.set_power('host1', 'off')
        self.addresses['host2'].answer(False)
        for (code, text), expected in zip(self.findings(), (
            'WARNING Nova has no compute host hots3',
            'WARNING .* cannot be fenced: host3',
            'FAILURE host1: .* reads off, but the host is up',
            'WARNING host2 is up, but 127.0.0.3:.* does not answer',
        ), strict=True):
            self.assertRegex(f'{code} {text}', expected)
        self.assertEqual([], self.switched)

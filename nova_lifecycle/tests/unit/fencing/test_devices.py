# SPDX-License-Identifier: Apache-2.0
"""The file of fence devices, as people type and save it."""

import ddt

from nova_lifecycle.fencing import devices
from nova_lifecycle.tests.unit.fencing import base

SECRET = base.SECRET
SAMPLE = """\
host1:
  - &bmc
    agent: fence_redfish
    ip: 127.0.0.2
    password: 0123
host2:
  addresses: [127.0.0.3, "127.0.0.4:2222", "[::1]:22"]
  devices:
    - {<<: *bmc, ip: 127.0.0.5}
    - all_of:
        - {agent: fence_apc, plug: 010, password: " no "}
        - {agent: fence_apc, plug: 2, ssl-insecure: yes}
"""
HEAD = 'host1:\n  - agent: fence_redfish\n'


@ddt.ddt
class DevicesTest(base.FileTestCase):

    @ddt.data(
        SAMPLE.encode(), SAMPLE.encode('utf-8-sig'), SAMPLE.encode('utf-16'),
        SAMPLE.replace('\n', '  \r\n').encode(), SAMPLE.rstrip().encode())
    def test_values_stay_as_they_were_typed(self, content):
        found = self.load(content)
        self.assertEqual({}, found.mistakes)
        entry = found.entry('host2')
        self.assertEqual(
            [('127.0.0.3', None), ('127.0.0.4', 2222), ('::1', 22)],
            entry.addresses)
        self.assertEqual([
            [('fence_redfish', 9, {'ip': '127.0.0.5', 'password': '0123'})],
            [('fence_apc', 11, {'plug': '010', 'password': ' no '}),
             ('fence_apc', 12, {'plug': '2', 'ssl_insecure': 'yes'})],
        ], [[(each.agent, each.line, each.options) for each in level]
            for level in entry.levels])
        self.assertNotIn('0123', repr(found))

    @ddt.unpack
    @ddt.data(
        (f'{HEAD}    password: *{SECRET}\n', 3, 'not valid YAML'),
        (f'{HEAD}    password: "{SECRET}\n    ip: x\n', 5, 'begins on line 3'),
        (f'{HEAD}\tpassword: {SECRET}\n', 3, 'no tabs'),
        (f'{HEAD}    password: !{SECRET} x\n', 3, 'in quotes'),
        (f'{HEAD}    password: &{SECRET}\n', 3, 'in quotes'),
        (f'{HEAD}    password: #{SECRET}\n', 3, 'in quotes'),
        (f'{HEAD}    password: [{SECRET}]\n', 3, 'in quotes'),
        (f'{HEAD}    password: "{SECRET}\\naction=on"\n', 3, 'on one line'),
        (f'{HEAD}    ip: a\n    ip: b\n', 4, 'repeats line 3'),
        (f'{HEAD}    a_b: a\n    a-b: b\n', 4, 'repeats line 3'),
        (f'{HEAD}{HEAD}', 3, 'repeats line 1'),
        ('- host1\n', 1, 'host names'),
        ('host1:\n  agent: fence_redfish\n', 2, 'a list of 1 to 8'),
        ('host1: []\n', 1, 'a list of 1 to 8'),
        (f'host1:\n  - {SECRET}\n', 2, 'expected a device'),
        ('host1:\n  - ip: a\n', 2, 'needs an agent'),
        ('host1:\n  devices: [{agent: a}]\n  address: b\n', 3, 'only'),
        ('host1:\n  devices: [{agent: a}]\n  addresses: [b]\n', 3, 'an IP'),
        ('host1: {devices: [], addresses: ["127.0.0.1:0"]}', 1, 'an IP'),
        (f'{HEAD}    ip: a\nhost2:\n  - {{agent: fence_redfish, ip: a, '
         f'username: b, password: {SECRET}}}\n', 2, 'the same device'),
    )
    def test_a_mistake_is_named_by_its_line(self, text, line, says):
        self.assert_mistake(line, says, lambda: self.load(text).entry('host1'))

    def test_one_hosts_mistake_spares_the_others(self):
        found = self.load(f'{HEAD}host2: oops\n')
        self.assertEqual((['host1'], ['host2']),
                         (list(found.hosts), list(found.mistakes)))

    def test_files_that_cannot_be_used(self):
        self.assertIn('Cannot read', str(
            self.assertRaises(devices.Unusable, devices.load)))
        for content, says in (
            (b'', 'lists no device'), (b'a: \xe9', 'UTF-8'),
            (b'#' * (devices.MAX_BYTES + 1), 'larger than 8 MB'),
            (b'&a {<<: *a}', 'without end'),
        ):
            with self.assertRaisesRegex(devices.Unusable, says):
                self.load(content).entry('host1')

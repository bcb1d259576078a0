# SPDX-License-Identifier: Apache-2.0
"""A file of fence devices, and programs that stand in for real ones."""

import pathlib
import textwrap

import fixtures
import testtools

from nova_lifecycle import conf
from nova_lifecycle.fencing import devices

SECRET = 'Sesame42'


class FileTestCase(testtools.TestCase):

    def setUp(self):
        super().setUp()
        self.folder = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.file = self.folder / 'devices.yaml'
        self.configure(fence_devices_file=str(self.file))

    def configure(self, **options):
        for name, value in options.items():
            conf.CONF.set_override(name, value, group='lifecycle')
            self.addCleanup(conf.CONF.clear_override, name, group='lifecycle')

    def load(self, text):
        self.file.write_bytes(text if isinstance(text, bytes)
                              else textwrap.dedent(text).lstrip('\n').encode())
        return devices.load()

    def program(self, name, script):
        path = self.folder / name
        path.write_text(f'#!/bin/sh\n{script}\n')
        path.chmod(0o755)
        return path

    def assert_mistake(self, line, says, work):
        error = str(self.assertRaises(devices.Unusable, work))
        self.assertIn(f'{self.file}, line {line}: ', error)
        self.assertIn(says, error)
        self.assertNotIn(SECRET, error)

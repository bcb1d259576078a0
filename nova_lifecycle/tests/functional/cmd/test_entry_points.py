# SPDX-License-Identifier: Apache-2.0
"""Every entry point in setup.cfg names something that exists."""

import importlib.metadata
import subprocess
import sys

import testtools

# Each belongs to another project's process, which has its own options.
FOREIGN = ('neutron.ml2.mechanism_drivers', 'tempest.test_plugins')
LOAD = """
import importlib.metadata, sys
for entry in importlib.metadata.distribution('nova-lifecycle').entry_points:
    if entry.group in sys.argv[1:]:
        entry.load()
"""


class EntryPointsTest(testtools.TestCase):

    def test_each_loads_in_a_new_process(self):
        groups = importlib.metadata.distribution(
            'nova-lifecycle').entry_points.groups.difference(FOREIGN)
        self.assertIn('nova.plugins', groups)
        done = subprocess.run(
            [sys.executable, '-c', LOAD, *groups],
            capture_output=True, text=True)
        self.assertEqual(0, done.returncode, done.stderr)

# SPDX-License-Identifier: Apache-2.0
"""The series that ship."""

import re

import testtools

from nova_lifecycle.patching import series

# Upstream will give the next number another meaning.
VERSIONS = re.compile(
    rb'[-+]\s*(_MAX_API_VERSION|SERVICE_VERSION|VERSION) = '
    rb'|[-+]\s*target = messaging.Target\(.*version=')


class ShippedTest(testtools.TestCase):

    def setUp(self):
        super().setUp()
        self.shipped = series.shipped()
        self.patches = [
            patch for each in self.shipped for patch in each.patches]

    def test_every_release_has_the_same_patches(self):
        older, newer = self.shipped
        self.assertEqual(
            [patch.name for patch in newer.patches],
            [patch.name for patch in older.patches])

    def test_every_patch_file_is_listed(self):
        for each in self.shipped:
            self.assertEqual(
                sorted(patch.name for patch in each.patches),
                sorted(path.name for path in (
                    series.ROOT / each.release).glob('*.patch')))

    def test_every_patch_has_tests_and_says_when_it_can_go(self):
        for patch in self.patches:
            paths = [each.path for each in patch.diffs]
            self.assertTrue(
                any(path.startswith('nova/tests/') for path in paths),
                patch.name)
            self.assertIn('drop', patch.text.split('\n---\n')[0].lower())

    def test_no_patch_raises_a_version_of_novas(self):
        for each in (d for patch in self.patches for d in patch.diffs):
            self.assertNotIn('/migrations/', each.path)
            if not each.path.startswith('nova/tests/'):
                self.assertEqual([], [
                    line for hunk in each.hunks for line in hunk.lines
                    if VERSIONS.match(line)])

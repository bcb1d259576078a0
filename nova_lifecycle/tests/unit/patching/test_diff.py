# SPDX-License-Identifier: Apache-2.0
"""Reading and applying diffs."""

import hypothesis
from hypothesis import strategies
import testtools

from nova_lifecycle import patching
from nova_lifecycle.patching import diff
from nova_lifecycle.tests.unit.patching import base

HEAD = b'diff --git a/nova/a.py b/nova/a.py\n'
# Few distinct lines, so that context repeats; some look like diff syntax.
TEXTS = strategies.lists(strategies.sampled_from([
    'a\n', 'b\n', 'c\n', '\n', '-- \n', '@@ -1 +1 @@\n', '\\ x\n', 'é\r\n',
]), max_size=40).map(''.join)


def between(old, new):
    return diff.parse(base.file_diff('nova/a.py', old, new).encode())[0]


class DiffTest(testtools.TestCase):

    @hypothesis.settings(derandomize=True, database=None, deadline=None)
    @hypothesis.given(TEXTS, TEXTS)
    def test_applies_and_reverses_exactly(self, old, new):
        change = between(old, new)
        self.assertEqual(new.encode(), change.apply(old.encode()))
        self.assertEqual(old.encode(), change.reversed().apply(new.encode()))

    def test_the_nearest_of_two_matches_is_changed(self):
        block = 'a\nb\nc\nd\ne\nf\ng\n'
        changed = block.replace('d', 'D')
        gap = base.numbered('gap')
        change = between(block + gap + block, block + gap + changed)
        self.assertEqual(
            f'new\n{block}{gap}{changed}'.encode(),
            change.apply(f'new\n{block}{gap}{block}'.encode()))

    def test_no_fuzz(self):
        change = between(base.numbered('a'), base.numbered('a', line9='x'))
        self.assertRaises(
            diff.Mismatch, change.apply,
            base.numbered('a', line6='y').encode())

    def test_lines_at_an_end_are_not_added_twice(self):
        old = base.numbered('a')
        for new in (old + 'x\n', 'x\n' + old):
            self.assertRaises(
                diff.Mismatch, between(old, new).apply, new.encode())

    def test_no_newline_at_the_end(self):
        change, = diff.parse(
            HEAD + b'@@ -1 +1 @@\n-a\n\\ No newline at end of file\n+b\n'
            b'-- \n2.39.5\n')
        self.assertEqual(b'b\n', change.apply(b'a'))
        self.assertEqual(b'a', change.reversed().apply(b'b\n'))

    def test_an_empty_new_file(self):
        change, = diff.parse(HEAD + b'new file mode 100644\n')
        self.assertEqual(b'', change.apply(None))
        self.assertIsNone(change.reversed().apply(b''))

    def test_what_cannot_be_applied_exactly_is_refused(self):
        for patch in (
            HEAD + b'@@ -1,2 +1,2 @@\n-a\n+b\n',
            HEAD + b'old mode 100644\nnew mode 100755\n',
            HEAD + b'GIT binary patch\n',
            b'diff --git a/nova/a.py b/nova/b.py\n',
            b'diff --git a/setup.py b/setup.py\n',
            b'diff --git a/nova/../x b/nova/../x\n',
        ):
            self.assertRaises(patching.PatchError, diff.parse, patch)

# SPDX-License-Identifier: Apache-2.0
"""One short seed of the simulator."""

import unittest

import testtools

from nova_lifecycle.tests.simulation import cloud


def failure_of(seed, steps):
    run, result = cloud.Cloud(seed, steps), unittest.TestResult()
    trail = run.trail
    run.run(result)
    for _test, error in (*result.errors, *result.failures):
        return '\n'.join([f'Seed {seed}:', *trail, error])


class SimulationTest(testtools.TestCase):

    def test_a_short_seed(self):
        self.assertIsNone(failure_of(seed=1, steps=150))

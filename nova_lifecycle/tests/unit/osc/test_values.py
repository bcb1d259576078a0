# SPDX-License-Identifier: Apache-2.0
"""Durations and times as people type them."""

import argparse

import fixtures
import hypothesis
from hypothesis import strategies
import testtools

from nova_lifecycle.osc import values

HOUR = 3600
DAY = 24 * HOUR
seeded = hypothesis.settings(derandomize=True, database=None, deadline=None)


class ValuesTest(testtools.TestCase):

    def assert_refused(self, parse, words, *texts):
        for text in texts:
            error = self.assertRaises(argparse.ArgumentTypeError, parse, text)
            self.assertIn(words, str(error), text)

    def test_durations(self):
        for seconds, texts in {
            0: ['0', '0s', '0 days'],
            2: ['1.5s'],
            90 * 60: ['90m', '90 min', '1.5h', '1h30m', '1 hr 30 mins'],
            36 * HOUR: ['36h', '1d12h', '1 day, 12 hours', '1 day and 12h'],
            7 * DAY: ['7d', '7D', ' 7 Days\r\n', '7\xa0d', '\uff17d', '1w'],
        }.items():
            for text in texts:
                self.assertEqual(seconds, values.duration(text), text)

    def test_durations_that_could_mean_two_things(self):
        self.assert_refused(
            values.duration, 'a number and a unit',
            '7', '1h30', '1,5h', '1,000s', '1 000s', '1mo', '1y', '1ms',
            '1:30', '-1d', '1e3s', '', ' ', 'd', '7d,', 'inf', '1d-2h')
        self.assert_refused(values.duration, 'minutes or months', '6M')
        self.assert_refused(values.duration, 'thousands', '86.400s')
        self.assert_refused(values.duration, 'each unit once', '1d1d', '1m2d')

    def test_duration_limits(self):
        self.assert_refused(values.duration, 'the most is', '36501d')
        self.assert_refused(values.duration, 'longer than', '9' * 5000 + 's')

    @seeded
    @hypothesis.given(strategies.integers(0, values.MAX_DURATION_DAYS * DAY))
    def test_duration_reads_what_it_prints(self, seconds):
        self.assertEqual(
            seconds, values.duration(values.format_duration(seconds)))

    def test_times(self):
        log = self.useFixture(fixtures.FakeLogger())
        for text in (
            '2027-01-31T18:00:00Z', '2027-01-31t18:00z',
            '2027-01-31 18:00 UTC', '2027-01-31 19:00 +0100',
            ' 2027-01-31T13:00:00.000-05:00\n',
        ):
            self.assertEqual(
                '2027-01-31T18:00:00Z',
                values.format_moment(values.moment(text)), text)
        self.assertEqual('', log.output)

    def test_time_without_a_zone_says_how_it_was_read(self):
        log = self.useFixture(fixtures.FakeLogger())
        values.moment('2027-01-31')
        self.assertIn('taken as 2027-01-31T00:00:00Z', log.output)

    def test_bad_times(self):
        self.assert_refused(
            values.moment, 'the year first',
            '01/02/2027', '31.01.2027', 'tomorrow', '', '1800000000',
            '2027-01-31+01:00', '2027-01-31 6:00 PM', '2027-01-31 18:00 CET')
        self.assert_refused(
            values.moment, 'out of range',
            '2027-02-30', '9999-12-31T23:59-12:00')

    def test_counts(self):
        self.assertEqual(0, values.count(' 0 '))
        self.assert_refused(values.count, 'digits', '-1', '1,000', '1.0', '')
        self.assert_refused(values.positive_count, '1 or more', '0')

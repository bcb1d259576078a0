# SPDX-License-Identifier: Apache-2.0
"""When a schedule's times are."""

import datetime
import itertools

import ddt
import hypothesis
from hypothesis import strategies
import testtools

from nova_lifecycle import exceptions
from nova_lifecycle.schedules import rules

NOW = datetime.datetime(2027, 1, 1)
moment = datetime.datetime.fromisoformat


@ddt.ddt
class RulesTest(testtools.TestCase):

    @ddt.data(
        # 02:30 does not exist in Paris on 28 March, and comes twice on 31 Oct.
        ('2027-03-27T12:00', ['2027-03-28T01:00', '2027-03-29T00:30']),
        ('2027-10-30T12:00', ['2027-10-31T00:30', '2027-11-01T01:30']),
        ('2027-10-31T01:10', ['2027-11-01T01:30', '2027-11-02T01:30']))
    @ddt.unpack
    def test_daylight_saving(self, after, expected):
        times = rules.Times('30 2 * * *', None, 'Europe/Paris')
        coming = itertools.islice(times.after(moment(after)), 2)
        self.assertEqual(
            list(map(moment, expected)), [each.at for each in coming])

    @hypothesis.settings(derandomize=True, deadline=None, max_examples=60)
    @hypothesis.given(
        strategies.sampled_from(['30 2 * * *', '0 * * * *', '*/20 1-3 * * 0']),
        strategies.sampled_from(['Europe/Paris', 'Australia/Lord_Howe']),
        strategies.sampled_from(['2027-03-27', '2027-04-03', '2027-10-30']),
        strategies.lists(strategies.integers(1, 600), min_size=9, max_size=40))
    def test_any_looks_fire_the_last_time_since_the_look_before(
            self, stop, zone, day, pauses):
        times = rules.Times(stop, '15 2 * * *', zone)
        done = looked = moment(day)
        every = list(itertools.islice(times.after(done), 500))
        for minutes in pauses:
            now = looked + datetime.timedelta(minutes=minutes)
            fired = times.latest(done, now)
            self.assertEqual(
                [each for each in every if looked < each.at <= now][-1:],
                [fired] if fired else [])
            done, looked = fired.at if fired else done, now

    def test_as_people_type_it(self):
        self.assertEqual(
            rules.Times('0 19 * * Mon-Fri', None, 'America/New_York'),
            rules.parse({'stop': ' 0  19\t* *\xa0Mon-Fri\r\n',
                         'timezone': ' america/new york '}, NOW))

    @ddt.data(
        ({'stop': '0 24 * * *'}, "stop '0 24 * * *'", 'Bad hour'),
        ({'start': '0 0 19 * * *'}, 'start', 'five fields'),
        ({'start': ''}, 'start', 'five fields'),
        ({'start': '@daily'}, '@daily', 'five fields'),
        ({'stop': '0 0 30 2 *'}, 'stop', 'Bad day-of-month'),
        ({'stop': '0 0 */20 * 1#5'}, 'stop', 'ever comes'),
        ({'stop': '0 0 * * *', 'timezone': 'Paris'}, 'Europe/Paris'),
        ({'stop': '0 0 * * *', 'timezone': '../x'}, "'../x'", 'IANA'),
        ({'stop': '0 7 * * 1', 'start': '0 7 * * *'}, 'both', '2027-01-04'),
        ({'timezone': 'UTC'}, 'needs stop', 'unset'))
    @ddt.unpack
    def test_refusals_name_the_cause(self, typed, *words):
        error = self.assertRaises(
            exceptions.BadRequest, rules.parse, typed, NOW)
        for word in words:
            self.assertIn(word, str(error))

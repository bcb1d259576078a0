# SPDX-License-Identifier: Apache-2.0
"""The dashboard's times and days mean what their cron expressions do."""

import datetime
import itertools

import cronsim
import testtools

from nova_lifecycle_dashboard import weekly

MONDAY = datetime.datetime(2027, 1, 4)


def week_of(expression):
    times = itertools.takewhile(
        lambda time: time < MONDAY + datetime.timedelta(days=7),
        cronsim.CronSim(expression, MONDAY - datetime.timedelta(seconds=1)))
    return [(f'{time:%H:%M}', weekly.DAYS[time.weekday()]) for time in times]


class WeeklyTest(testtools.TestCase):

    def test_every_set_of_days_goes_there_and_back(self):
        for count in range(1, 8):
            for days in itertools.combinations(weekly.DAYS, count):
                expression = weekly.to_cron('7:05', days)
                self.assertEqual(
                    [('07:05', day) for day in days], week_of(expression))
                self.assertEqual(('07:05', days), weekly.from_cron(expression))

    def test_it_reads_days_as_cron_does(self):
        for days in ('MON-FRI', '1-5', '0', '7', '5-7', 'sun-tue', 'sat,0'):
            expression = f'0 19 * * {days}'
            time, read = weekly.from_cron(expression)
            self.assertEqual(
                week_of(expression), [(time, day) for day in read])

    def test_anything_else_stays_an_expression(self):
        for expression in ('', '0 7,19 * * *', '0 7 1 * *', '*/5 * * * *',
                           '0 7 * * 1#2', '0 7 * * */2', '0 7 * * fri-mon'):
            self.assertIsNone(weekly.from_cron(expression), expression)

    def test_times_as_people_type_them(self):
        for typed in ('19:00', ' 19:00\r\n', '19 : 00', '１９：００', '7:30'):
            self.assertTrue(weekly.is_time(weekly.tidy(typed)), typed)
        for typed in ('24:00', '19', '7pm', '19.00', '19:60'):
            self.assertFalse(weekly.is_time(weekly.tidy(typed)), typed)

# SPDX-License-Identifier: Apache-2.0
"""What os-simple-tenant-usage and Nova's notifications say of our states."""

import datetime
from urllib import parse

from nova_lifecycle import clock
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.evacuation import base as evacuation
from nova_lifecycle.tests.functional.stop import base as stop

HOUR = base.HOUR


class UsageTestCase(stop.PowerMixin, evacuation.EvacuationTestCase):

    def setUp(self):
        super().setUp()
        # A reply that breaks Nova's own schema is then a 500.
        self.flags(response_validation='error', group='api')
        self.advance(2 - datetime.datetime.now().microsecond / 1e6)
        self.began = clock.now()

    def at(self, hours):
        return (self.began + datetime.timedelta(hours=hours)).isoformat()

    def report(self, start=-1, end=1000, **params):
        return self.call('GET', 'os-simple-tenant-usage?' + parse.urlencode({
            'detailed': 1, 'start': self.at(start), 'end': self.at(end),
            **params}))

    @staticmethod
    def listed(report):
        return [server for project in report['tenant_usages']
                for server in project['server_usages']]

    def usage(self, server, start=-1, end=1000):
        """Return the hours, state and end; None if it is not listed."""
        return next((
            (round(each['hours'], 2), each['state'],
             each['ended_at'] and each['ended_at'][:19])
            for each in self.listed(self.report(start, end))
            if each['instance_id'] == server['id']), None)

    def trash(self, server):
        self.call('DELETE', f'servers/{server["id"]}')
        self.wait(server, 'SOFT_DELETED')


class HoursTest(UsageTestCase):
    HOSTS = ('host1', 'host2')

    def announced(self):
        """Return each event's deleted_at, in both forms, and forget them."""
        legacy = {
            (each.event_type.removeprefix('compute.'),
             each.payload['deleted_at'][:19] or None)
            for each in self.notifier.notifications
            if each.event_type.startswith('compute.instance.')}
        versioned = {
            (each['event_type'],
             (each['payload']['nova_object.data']['deleted_at'] or '')[:19] or
             None) for each in self.events('instance.')}
        self.notifier.reset()
        return legacy, versioned

    def assert_announced(self, last_event, deleted_at):
        self.notifier.wait_for_versioned_notifications(last_event)
        for events in self.announced():
            self.assertIn((last_event, deleted_at), events)
            # An update may tell of the moment before or after.
            self.assertEqual({deleted_at}, {
                moment for name, moment in events
                if name != 'instance.update'})
            self.assertLessEqual(
                {moment for _name, moment in events},
                {None, self.at(2), self.at(10)})

    def test_time_in_the_trash_is_not_counted_and_the_delete_is_dated(self):
        self.flags(notify_on_state_change='vm_and_task_state',
                   group='notifications')
        server = self.boot()
        self.notifier.reset()
        self.advance(2 * HOUR)
        self.trash(server)
        self.assert_announced('instance.soft_delete.end', self.at(2))
        self.advance(5 * HOUR)
        self.assertEqual((2, 'terminated', self.at(2)), self.usage(server))

        self.act(server, 'restore')
        self.wait(server, 'ACTIVE')
        self.assert_announced('instance.restore.end', None)
        self.advance(3 * HOUR)
        self.assertEqual((5, 'active', None), self.usage(server))

        self.trash(server)
        entry = f'os-lifecycle/trash/{server["id"]}'
        self.call('PUT', entry, {'server': {'held': True}})
        self.advance(HOUR)
        self.act(server, 'lock', api=self.admin_api)
        self.act(server, 'unlock', api=self.admin_api)
        self.assertEqual((5, 'terminated', self.at(10)), self.usage(server))
        self.call('PUT', entry, {'server': {'held': False}})
        self.advance(base.DAY)
        self.run_workers()
        self.wait_gone(server)
        self.assert_announced('instance.delete.end', self.at(10))
        for start, end, hours in (
            (-1, 1000, 5), (1, 8, 2), (3, 6, 0), (6, 9, 2), (9, 20, 1),
        ):
            self.assertEqual((hours, 'terminated', self.at(10)),
                             self.usage(server, start, end), (start, end))
        self.assertIsNone(self.usage(server, 11))

    def test_hours_outlast_each_move_of_ours(self):
        server = self.boot()
        self.advance(100 * HOUR)
        self.offload(server)
        host = self.start(server)[base.HOST]
        self.advance(HOUR)
        self.assertEqual((101, 'active', None), self.usage(server))

        self.fail_host(host)
        self.empty(host)
        self.assert_moved(server, source=host)
        self.advance(HOUR)
        self.assertEqual((102, 'active', None), self.usage(server))

        self.flags(trash_attachments='release', trash_offload_after=HOUR,
                   group='lifecycle')
        self.call('DELETE', f'servers/{server["id"]}')
        self.wait_gone(server)
        self.advance(2 * HOUR)
        self.until(
            lambda: self.run_workers() or not self.instance(server).host)
        self.until(lambda: not self.instance(server).task_state)
        self.assertEqual((102, 'terminated', self.at(102)), self.usage(server))
        self.act(server, 'restore')
        self.wait(server, 'ACTIVE')
        self.advance(HOUR)
        self.destroy(server)
        self.assertEqual((103, 'terminated', self.at(105)), self.usage(server))


class PagingTest(UsageTestCase):
    NUMBER_OF_CELLS = 2
    HOSTS = {'host1': 'cell1', 'host2': 'cell2'}

    def statements(self):
        with evacuation.counting_sql() as statements:
            self.report()
        return sum('instance_system_metadata' in each for each in statements)

    def test_pages_are_full_without_the_earlier_trash_at_one_query_a_cell(
        self,
    ):
        live = []
        for host in self.HOSTS:
            # In the report's order, so that a page has only trash.
            *first, last = sorted(
                (self.boot(host) for _ in range(3)), key=lambda s: s['id'])
            for server in first:
                self.trash(server)
            live.append(last['id'])
        self.advance(2 * HOUR)
        self.assertEqual(2, self.statements())

        pages, params = [], {'limit': 1}
        while True:
            report = self.report(start=1, **params)
            pages.append([each['instance_id'] for each in self.listed(report)])
            if 'tenant_usages_links' not in report:
                break
            params['marker'] = pages[-1][-1]
        self.assertEqual([live[:1], live[1:], []], pages)
        self.assertEqual([], self.listed(self.report(limit=0)))

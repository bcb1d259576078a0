# SPDX-License-Identifier: Apache-2.0
"""The spool driver, through oslo.messaging's own clients and servers."""

from concurrent import futures
import queue
import select
from urllib import parse

import fixtures
from oslo_config import cfg
import oslo_messaging
import testtools

WAIT = 60


class Endpoint:

    def __init__(self):
        self.heard = queue.Queue()

    def echo(self, context, value):
        self.heard.put(value)
        return value

    def refuse(self, context):
        raise ValueError('no')


class TransportTest(testtools.TestCase):

    def setUp(self):
        super().setUp()
        if not hasattr(select, 'poll'):  # eventlet removes it.
            self.skipTest('The embedded sandbox runs on native threads.')
        spool = self.useFixture(fixtures.TempDir()).join('a spool')
        self.transport = oslo_messaging.get_rpc_transport(
            cfg.CONF, f'lifecycle-sandbox:///{parse.quote(spool, safe="")}')
        self.client = oslo_messaging.get_rpc_client(
            self.transport, oslo_messaging.Target(topic='t'), timeout=WAIT)

    def serve(self, name):
        endpoint = Endpoint()
        server = oslo_messaging.get_rpc_server(
            self.transport, oslo_messaging.Target(topic='t', server=name),
            [endpoint], executor='threading')
        server.start()
        self.addCleanup(server.wait)
        self.addCleanup(server.stop)
        return endpoint.heard

    def test_results_and_exceptions_are_serialized(self):
        self.serve('a')

        self.assertEqual(
            [1, 'é'], self.client.call({}, 'echo', value=(1, 'é')))
        self.assertEqual({}, self.client.call({}, 'echo', value={}))
        self.assertRaises(ValueError, self.client.call, {}, 'refuse')

    def test_a_cast_waits_for_a_dead_host_and_a_call_expires(self):
        dead = self.client.prepare(server='a', call_monitor_timeout=0.05)
        self.assertRaises(
            oslo_messaging.MessagingTimeout, dead.call, {}, 'echo', value=1)
        dead.cast({}, 'echo', value=2)

        heard = self.serve('a')

        self.assertEqual(2, heard.get(timeout=WAIT))
        self.assertTrue(heard.empty())

    def test_fanout_reaches_every_server(self):
        servers = [self.serve('a'), self.serve('b')]

        self.client.prepare(fanout=True).cast({}, 'echo', value=1)

        self.assertEqual([1, 1], [each.get(timeout=WAIT) for each in servers])

    def test_servers_that_share_a_topic_handle_each_call_once(self):
        servers = [self.serve('a'), self.serve('b')]

        with futures.ThreadPoolExecutor(8) as pool:
            replies = list(pool.map(
                lambda n: self.client.call({}, 'echo', value=n), range(200)))

        self.assertEqual(list(range(200)), replies)
        self.assertEqual(200, sum(each.qsize() for each in servers))

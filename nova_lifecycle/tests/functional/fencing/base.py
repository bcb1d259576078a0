# SPDX-License-Identifier: Apache-2.0
"""Hosts with a power switch and an address, on loopback."""

import ctypes
import pathlib
import socket
import struct

import fixtures
from nova.compute import power_state
from nova import context as nova_context
from nova import objects
import oslo_messaging as messaging
import yaml

from nova_lifecycle.fencing import probes
from nova_lifecycle.fencing import programs
from nova_lifecycle.tests import fence_agent
from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.evacuation import base as evacuation

HOSTS = 'os-lifecycle/hosts'
PASSWORD = 'hunter2-Secret'
#: Past fence_suspect_after.
SILENCE = 21

_ATTACH_FILTER, _DETACH_FILTER = 26, 27
_DROP_ALL = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, 0))


class Port:
    """Accepts connections, or drops every packet as a dead machine does."""

    def __init__(self, ip='127.0.0.1', port=0):
        self.socket = socket.create_server((ip, port), backlog=1024)
        self.number = self.socket.getsockname()[1]
        self._answers = True

    def answer(self, answers):
        if answers != self._answers:
            self._answers = answers
            self.socket.setsockopt(socket.SOL_SOCKET, *(
                (_DETACH_FILTER, 0) if answers else
                (_ATTACH_FILTER,
                 struct.pack('HP', 1, ctypes.addressof(_DROP_ALL)))))


class FencingTestCase(evacuation.EvacuationTestCase):

    def _setup_services(self):
        # Hosts report only when a test lets time pass.
        self.flags(my_ip='127.0.0.1', report_interval=0)
        super()._setup_services()
        self.flags(report_interval=10)

    def setUp(self):
        super().setUp()
        self.folder = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.agent = fence_agent.install(self.folder)
        self.file = self.folder / 'devices.yaml'
        self.addresses = self._give_addresses()
        self.flags(fence_automatic=True, fence_devices_file=str(self.file),
                   group='lifecycle')
        for host in self.HOSTS:
            self.set_power(host, 'on')
        self.list_devices()
        #: Hosts whose nova-compute is heard by nobody.
        self.mute = set()
        #: Each (action, plug) that an agent was run for.
        self.actions = []
        self.after_agent = lambda action, plug: None
        self._watch_agents()
        answers = probes._answers
        self.stub_out('nova_lifecycle.fencing.probes._answers',
                      lambda address, timeout: answers(address, 0.05))
        self.stub_out('nova_lifecycle.fencing.fence.DYING', 0)
        self.wire.answer = self._call
        self.time_passes(0)

    def _give_addresses(self):
        addresses, number = {}, 0
        for index, host in enumerate(self.HOSTS, 2):
            addresses[host] = port = Port(f'127.0.0.{index}', number)
            self.addCleanup(port.socket.close)
            number = port.number
            (node,) = objects.ComputeNodeList.get_all_by_host(
                self.cell_of(host), host)
            node.host_ip = f'127.0.0.{index}'
            node.save()
        self.flags(fence_probe_port=number, group='lifecycle')
        return addresses

    def cell_of(self, host):
        context = nova_context.get_admin_context()
        nova_context.set_target_cell(
            context, self.host_mappings[host].cell_mapping)
        return context

    def _call(self, message):
        if message.target.server in self.mute:
            raise messaging.MessagingTimeout('The host is silent')
        return message.call()

    def _watch_agents(self):
        run = programs.run

        def watched(argv, text='', environment=None):
            result = run(argv, text, environment)
            given = dict(line.split('=', 1) for line in text.splitlines())
            if given['action'] != 'metadata':
                plug = pathlib.Path(given['plug'])
                self.actions.append((given['action'], plug.name))
                if given['action'] == 'off' and not result.returncode and (
                        host := plug.name.partition('-')[0]) in self.HOSTS:
                    self._goes_dark(host)
                self.after_agent(given['action'], plug.name)
            return result

        self.stub_out('nova_lifecycle.fencing.programs.run', watched)

    # Devices

    def device(self, plug):
        """A plug named HOST or HOST-ANYTHING feeds that host."""
        return {'agent': str(self.agent), 'plug': str(self.folder / plug),
                'password': PASSWORD}

    def list_devices(self, **entries):
        self.file.write_text(yaml.safe_dump({
            host: entry for host in self.HOSTS
            if (entry := entries.get(host, [self.device(host)]))}))

    def set_power(self, plug, power):
        (self.folder / plug).write_text(f'{power}\n')

    @property
    def switched(self):
        return [plug for action, plug in self.actions if action == 'off']

    # Faults

    def kill_service(self, host):
        self.mute.add(host)

    def partition(self, host):
        self.mute.add(host)
        self.addresses[host].answer(False)

    def _goes_dark(self, host):
        self.partition(host)
        for guest in self.driver(host).instances.values():
            guest.state = power_state.SHUTDOWN

    def cut_power(self, host):
        self.set_power(host, 'off')
        self._goes_dark(host)

    def reconnect(self, host):
        self.set_power(host, 'on')
        self.mute.discard(host)
        self.addresses[host].answer(True)

    # Time

    def beat(self, *hosts):
        for host in hosts:
            service = objects.Service.get_by_compute_host(
                self.cell_of(host), host)
            service.report_count += 1
            service.save()

    def time_passes(self, seconds):
        self.advance(seconds)
        self.beat(*(host for host in self.HOSTS if host not in self.mute))

    def workers(self, name=''):
        return [worker for worker in self.lifecycle.plugin.running_workers()
                if worker.name().startswith(f'fencing.{name}')]

    def one_pass(self):
        """Have each conductor watch and fence."""
        for worker in self.workers():
            worker.run_once(raise_on_error=True)

    def look(self, after=0):
        self.time_passes(after)
        self.one_pass()

    # The API

    def listing(self, query='', **kwargs):
        return self.call(
            'GET', f'{HOSTS}{query}', headers=base.LATEST, **kwargs)

    def health(self, host='host1'):
        (found,) = self.listing(f'?host={host}')['hosts']
        return found

    def fence(self, host='host1', status=202, body=None, **kwargs):
        (reply,) = self.call(
            'POST', f'{HOSTS}/{host}/action', body or {'fence': None}, status,
            headers=base.LATEST, **kwargs).values()
        return reply

    def told(self):
        return [event['event_type'].rpartition('.')[2]
                for event in self.events('lifecycle.fencing.')]

    def assert_health(self, state, cause=None, says='', host='host1'):
        """Check Nova's own mark too."""
        found = self.health(host)
        self.assertEqual((state, cause), (found['state'], found['cause']),
                         found)
        self.assertIn(says, found['reason'] or '')
        (service,) = self.call(
            'GET', f'os-services?binary=nova-compute&host={host}')['services']
        self.assertEqual(state == 'down', service['forced_down'])

# SPDX-License-Identifier: Apache-2.0
"""The simulated cloud: Nova's own services, and the steps of a run."""

import collections
import dataclasses
import logging

from nova.compute import power_state
from nova import context as nova_context
from nova.db.main import api as db
from nova.db.main import models
import sqlalchemy as sa

from nova_lifecycle.tests.functional.orphans import base as orphans
from nova_lifecycle.tests.functional import services
from nova_lifecycle.tests.functional.stop import base as stop
from nova_lifecycle.tests.simulation import drains
from nova_lifecycle.tests.simulation import faults
from nova_lifecycle.tests.simulation import fencing
from nova_lifecycle.tests.simulation import invariants
from nova_lifecycle.tests.simulation import model
from nova_lifecycle.tests.simulation import operations
from nova_lifecycle.tests.simulation import projects
from nova_lifecycle.tests.simulation import recovery
from nova_lifecycle.tests.simulation import runbook
from nova_lifecycle.tests.simulation import survival
from nova_lifecycle.tests.simulation import transfers

#: Faults stop, and every server is brought back, after this many steps.
ROUND = 100


@dataclasses.dataclass
class Cause:
    """An operation under way, with all the casts that it leads to."""

    operation: operations.Operation
    server: model.Server | None
    faults: int = 0

    def struck(self):
        self.faults += 1
        if self.server and self.operation.leaks_in_stock:
            self.server.nova_may_leak = True


class Cloud(orphans.OrphanTestCase):
    HOSTS = ('host1', 'host2', 'host3')
    # A run has no time limit.
    TIMEOUT_SCALING_FACTOR = 0

    def __init__(self, seed=1, steps=ROUND, echo=None, log=None):
        super().__init__('simulate')
        self.seed, self.steps, self.echo, self.log = seed, steps, echo, log
        self.SHARED_STORAGE = bool(seed % 3)
        self.trail = []
        self.counts = collections.Counter()

    def simulate(self):
        self.addCleanup(logging.disable, logging.NOTSET)
        if self.log:
            logging.getLogger().handlers = [logging.FileHandler(self.log, 'w')]
        else:
            logging.disable()
        self.flags(shelved_offload_time=-(self.seed % 2))
        # As outside tests; forceDelete sends one that is not on Nova's list.
        self.stub_out('nova.rpc.LegacyValidatingNotifier.fatal', False)
        self.useFixture(stop.StrictGlance(self.glance))
        self.network = self.useFixture(services.StrictNeutron(self.neutron))
        self.volumes = self.useFixture(services.StrictCinder(self.cinder))
        self.on_volumes = self.useFixture(services.VolumeContents(self)).data
        for found in (self.neutron._networks, self.neutron._security_groups):
            for id, each in found.items():
                found[id] = {**each, 'project_id': orphans.PROJECT,
                             'tenant_id': orphans.PROJECT}
        self.stub_out('nova_lifecycle.adapters.cinder.owner_of',
                      lambda context, volume_id: orphans.PROJECT)
        self.flavors = [self.flavor, self._create_flavor(
            vcpu=1, memory_mb=1024, disk=1, ephemeral=0)]
        self.servers, self.fenced = [], set()
        self.quota, self.releases = -1, bool(self.seed % 4)
        self.configure(
            trash_attachments='release' if self.releases else 'keep',
            trash_offload_after=int(self.seed % 5 < 3),
            rebuild_retention=operations.UNDO_SECONDS * bool(self.seed % 7))
        #: Who had each user's port and volume at the last step.
        self.holders = {}
        #: Those that a second server has taken.
        self.taken = set()
        self.faults = self.useFixture(faults.Faults(self, self.seed))
        self.random = self.faults.random
        for feature in (
                recovery, fencing, drains, survival, projects, transfers):
            feature.set_up(self)
        try:
            for number in range(1, self.steps + 1):
                self.step(number)
                if number % ROUND == 0 or number == self.steps:
                    runbook.recover(self)
            runbook.purge_everything(self)
        except model.Broken as error:
            self.fail(f'Broken: {error}')
        finally:
            self.counts.update(self.faults.counts)
            self.counts.update(
                each['event_type'] for feature in (
                    'trash', 'rebuild', 'schedule', 'server')
                for each in self.events(f'lifecycle.{feature}'))

    def step(self, number):
        operation, server = operations.choose(self)
        self.note(f'{number}: {operation.name}', server or '', indent='')
        self.counts['steps'] += 1
        self.perform(operation, server)

    def perform(self, operation, server=None):
        """Do one operation, deliver its casts, and check what must hold."""
        self.advance(2)
        with self.faults.because_of(Cause(operation, server)):
            operation.run(self, *([server] if server else []))
        self.faults.flush()
        self.look()
        for invariant in invariants.ALWAYS:
            invariant(self)
        self.let_guests_write()

    def note(self, *words, indent='    '):
        self.trail.append(indent + ' '.join(map(str, words)))
        logging.getLogger(__name__).info('SIMULATOR %s', self.trail[-1])
        if self.echo:
            self.echo(self.trail[-1])

    def advance(self, seconds):
        self.faults.advance(seconds)

    # The API

    def ask(self, method, path, body=None, admin=False, headers=None):
        """Return whether a request was accepted; None if that is unknown."""
        def send():
            self.reply = self.request(
                method, path, body, self.admin_api if admin else self.alice,
                headers)

        cause = self.faults.cause
        if self.faults.enabled and self.random.random() < 0.03:
            if self.faults.crashes(send):
                self.note('nova-api dies')
                return None
        else:
            send()
        status = self.reply.status_code
        self.note(method, path.rpartition('/')[2], body or '', status,
                  '' if status < 400 else self.reply.text[:300])
        self.counts['accepted' if status < 400 else 'refused'] += 1
        # Stock Nova's own answer when a service that it calls is away.
        model.require(
            status != 500 or (cause.faults and cause.operation.novas_own),
            f'{method} {path} answered 500: {self.reply.text}')
        return None if status == 500 else status < 400

    def action(self, server, name, body=None, **kwargs):
        return self.ask(
            'POST', f'{server.path}/action', {name: body}, **kwargs)

    # Servers

    def look(self):
        """Read every server's row."""
        context = nova_context.get_admin_context()
        table = models.Instance.__table__
        with db.get_context_manager(context).reader.using(context) as session:
            rows = {row.uuid: row for row in session.execute(
                sa.select(table).where(table.c.deleted == 0))}
        for server in self.servers:
            before, server.row = server.row, rows.get(server.id)
            states = [row and (row.vm_state, row.task_state, row.host)
                      for row in (before, server.row)]
            if states[0] != states[1]:
                self.note('=>', server, *states[1] or ['gone'])

    @property
    def living(self):
        return [server for server in self.servers if server.row]

    def holders_of(self, id):
        """Return the servers that have a port or a volume."""
        ids = ([self.network.ports[id]['device_id']]
               if id in self.network.ports else self.volumes.holders(id))
        return [server for server in self.servers if server.id in ids]

    def set_quota(self, instances):
        self.note('quota:', instances)
        self.quota = instances
        self.flags(instances=instances, group='quota')

    def guests(self, server):
        return self.running_on({'id': server.id})

    def let_guests_write(self):
        for server in self.living:
            row = server.row
            if (row.vm_state, row.task_state) == ('active', None) and (
                    self.guests(server) == [row.host]):
                server.data = f'{server} at {self.faults.now}'
                disks, key = self.root_disk(server)
                # It was not rebuilt after all, or that has been undone.
                server.replaced.pop(disks.get(key), None)
                disks[key] = server.data

    def root_disk(self, server):
        """Return where its contents are, and their key there."""
        if server.root_volume:
            return self.on_volumes, server.root_volume
        return self.storage.disks, self.storage.key(server.row.host, server.id)

    # Services

    def run_workers_of(self, service):
        for worker in self.lifecycle.plugin.running_workers():
            if worker.service is service:
                worker.run_once()

    def services(self):
        """Return those that run workers, by host. The conductor has none."""
        return {None: self.conductor, **{
            host: service for host, service in self.computes.items()
            if host not in self.faults.dead}}

    def after_crash(self, host):
        if host and self.may_lose_a_host() and self.random.random() < 0.5:
            self.cut_power(host)
        else:
            self.restart(host)

    def may_lose_a_host(self):
        return len(self.faults.dead) < len(self.HOSTS) - 1

    def cut_power(self, host):
        self.note(host, 'loses power')
        self.counts['host deaths'] += 1
        self.faults.dead.add(host)
        self.computes[host].stop()
        for guest in self.driver(host).instances.values():
            guest.state = power_state.SHUTDOWN

    def restart(self, host):
        """A service that can't start is started again, once it can."""
        self.note(host or 'the conductor', 'starts')
        self.counts['restarts'] += 1
        failing, self.faults.failing = self.faults.failing, set()
        with self.faults.because_of(None):
            if host is None:
                self.conductor.stop()
                self.conductor = self.start_service('conductor')
            else:
                self.restart_host(host)
        self.faults.failing = failing

    def bring_back(self, host):
        self.restart(host)
        self.faults.dead.discard(host)
        self.faults.release(lambda message: message.target.server == host)
        self.faults.flush()
        if host in self.fenced:
            self.fenced.discard(host)
            self.force_down(host, down=False)

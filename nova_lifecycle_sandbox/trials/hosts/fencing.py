# SPDX-License-Identifier: Apache-2.0
"""Break hosts in several ways, touch nothing, and see what the cloud does.

    python -m nova_lifecycle_sandbox.trials.hosts.fencing --full [SCENE ...]

The real fence_redfish and fence_ipmilan work on emulated BMCs. A sandbox given
with --sandbox needs three hosts or more, and --fencing.
"""

from collections import abc
import contextlib
import pathlib
import subprocess
import sys
import sysconfig
import threading
import time

from nova_lifecycle_sandbox.full import config
from nova_lifecycle_sandbox import processes
from nova_lifecycle_sandbox import shapes
from nova_lifecycle_sandbox.trials import faults
from nova_lifecycle_sandbox.trials import harness
from nova_lifecycle_sandbox.trials import servers

VERSION = dict.fromkeys(servers.VERSION_HEADER, '1.5')
#: Longer than a fence takes, and than Nova takes to call a service down.
PATIENCE = 70
_SAMPLE_EVERY = 0.25


class Stage:
    """The guests, and a watch over where they run."""

    def __init__(self, cloud: servers.Cloud, report: harness.Report) -> None:
        self.cloud, self.report, self.sandbox = cloud, report, cloud.sandbox
        self.guests: list[servers.Server] = []
        self.run_twice: set[str] = set()
        self.samples = 0

    def running_on(self, host: str) -> list[str]:
        if self.cloud.settings.full:
            return faults.emulated(self.sandbox.processes.find(host))
        with contextlib.suppress(FileNotFoundError):
            return [guest for guest, is_on
                    in self.cloud.services.guests(host).items() if is_on]
        return []

    @contextlib.contextmanager
    def watching(self) -> abc.Iterator[None]:
        def watch() -> None:
            while not done.wait(_SAMPLE_EVERY):
                seen = [guest for host in self.cloud.hosts
                        for guest in set(self.running_on(host))]
                self.run_twice.update(
                    guest for guest in seen if seen.count(guest) > 1)
                self.samples += bool(seen)

        done = threading.Event()
        thread = threading.Thread(target=watch)
        thread.start()
        try:
            yield
            self.report.check('the watch has lasted', thread.is_alive(), True)
        finally:
            done.set()
            thread.join()

    def boot_on(self, host: str, on_volume: bool = False) -> servers.Server:
        server = self.cloud.create('guest', host=host, on_volume=on_volume)
        self.guests.append(server)
        return server

    def clear(self) -> None:
        for host in self.cloud.hosts:
            if self.health(host)['state'] != 'up':
                self.sandbox.recover_host(host)
        servers.purge(*self.guests)
        self.guests.clear()

    def health(self, host: str) -> servers.Json:
        return dict(self.cloud.admin.call(
            'nova', 'GET', f'/os-lifecycle/hosts?host={host}',
            headers=VERSION)['hosts'][0])

    def reach(self, host: str, cause: str) -> str:
        """Wait for a cause, and return the reason."""
        found = servers.wait_for(f'{host} to be {cause}', lambda: (
            now if (now := self.health(host))['cause'] == cause else None))
        self.report.step(f'{host} is {found["state"]}')
        self.report.note(found['reason'])
        return str(found['reason'])

    def is_on(self, host: str) -> bool:
        return self.cloud.services.supply(host).is_on()

    def check_untouched(self, *hosts: str) -> None:
        services = self.cloud.admin.compute_services()
        self.report.check('hosts that are off or marked', [
            host for host in hosts
            if services[host]['forced_down'] or not self.is_on(host)], [])

    def run(self, *argv: object) -> subprocess.CompletedProcess[str]:
        program, *args = map(str, argv)
        return subprocess.run(
            [pathlib.Path(sysconfig.get_path('scripts'), program), *args],
            stdin=subprocess.DEVNULL, capture_output=True, text=True, env={
                **processes.base_environment(), 'OS_CLOUD': 'admin',
                'OS_CLIENT_CONFIG_FILE': str(self.sandbox.paths.clouds_yaml)})

    @contextlib.contextmanager
    def losing(
        self, host: str, agent: str, on_volume: bool = False,
    ) -> abc.Iterator[None]:
        """After what the block does, the host's guests must come back."""
        guests = [self.boot_on(host)]
        if on_volume and self.cloud.settings.full:
            guests.append(self.boot_on(host, on_volume=True))
        boots = [guest.next_boot() for guest in guests]
        self.report.check(
            f'guests running on {host}', len(self.running_on(host)),
            len(guests))
        yield
        reason = self.reach(host, 'fenced')
        self.report.check('it has power', self.is_on(host), False)
        self.report.check(f'{agent} confirmed that', agent in reason, True)
        for guest, before in zip(guests, boots, strict=True):
            servers.wait_for('a move', lambda guest=guest: (  # type: ignore
                guest.show()[servers.HOST] != host))
            after = guest.next_boot(before)
            self.report.step(f'A guest is up on {guest.show()[servers.HOST]}')
            self.report.check(
                'its disk, and its boots', (after.disk[:8], after.number),
                (before.disk[:8], before.number + 1))


def devices(stage: Stage) -> None:
    """The check reads each device, and switches none"""
    done = stage.run(
        'nova-lifecycle', 'check', '--try-fence-devices', '--config-file',
        stage.sandbox.paths.conf('nova'))
    said = ' '.join(done.stdout.replace('|', ' ').split())
    stage.report.check('its exit status', done.returncode, 0)
    stage.report.check('devices that read on', said.count('reads on.'),
                       2 * len(stage.cloud.hosts))
    stage.check_untouched(*stage.cloud.hosts)


def power_cut(stage: Stage) -> None:
    """A host loses its power"""
    with stage.losing('host1', 'fence_redfish', on_volume=True):
        stage.report.step('The power of host1 is cut')
        stage.sandbox.cut_power('host1')


def partition(stage: Stage) -> None:
    """A host is cut off, and its guests run on"""
    with stage.losing('host2', 'fence_ipmilan', on_volume=True):
        stage.report.step('host2 is cut off')
        stage.sandbox.partition_host('host2')
        stage.reach('host2', 'unexamined')
        stage.report.check(
            'its guests still run', bool(stage.running_on('host2')), True)


def service_only(stage: Stage) -> None:
    """nova-compute dies, and the guests run on"""
    guest = stage.boot_on('host3')
    boot = guest.next_boot()
    stage.report.step('nova-compute on host3 is killed')
    stage.sandbox.fail_compute('host3')
    stage.reach('host3', 'host_answers')
    time.sleep(PATIENCE)
    stage.check_untouched('host3')
    stage.sandbox.recover_host('host3')
    stage.report.check('its boots', guest.boots(), [boot])


def conductor(stage: Stage) -> None:
    """The conductor is killed between the power-off and the mark"""
    names = config.CONDUCTORS if stage.cloud.settings.full else ('nova',)
    with stage.losing('host3', 'fence_redfish'):
        stage.report.step('host3 is cut off')
        stage.sandbox.partition_host('host3')
        servers.wait_for('the power-off', lambda: not stage.is_on('host3'))
        stage.sandbox.processes.kill(*names)
        stage.report.step('It is off. The conductors are killed, and started')
        for name in names:
            stage.sandbox.start_service(name)
        stage.report.check(
            'it was left', stage.health('host3')['fence']['status'], 'running')


def dead_bmc(stage: Stage) -> None:
    """The BMC dies with its host, and then one of its protocols returns"""
    with stage.losing('host1', 'fence_ipmilan'):
        stage.report.step('host1 is cut off, and its BMC is dead')
        stage.sandbox.fail_bmc('host1')
        stage.sandbox.partition_host('host1')
        stage.reach('host1', 'fence_failed')
        stage.check_untouched('host1')
        stage.sandbox.start_service('host1-ipmi')


def outage(stage: Stage) -> None:
    """The message queue hangs, and then the database"""
    shape = stage.cloud.settings.shape
    if not shape.full or shape.galera:
        stage.report.step('Skipped: it needs --full, without --galera')
        return
    for name in ('rabbitmq', 'mariadb'):
        stage.report.step(f'{name} hangs for {PATIENCE} s')
        stage.sandbox.pause_service(name)
        try:
            time.sleep(PATIENCE)
            if name == 'rabbitmq':
                stage.reach('host1', 'many_silent')
        finally:
            stage.sandbox.resume_service(name)
        servers.wait_for('the heartbeats', lambda: all(
            stage.health(host)['state'] == 'up' for host in stage.cloud.hosts))
        stage.check_untouched(*stage.cloud.hosts)


def request(stage: Stage) -> None:
    """A healthy host is fenced on request"""
    with stage.losing('host2', 'fence_ipmilan'):
        done = stage.run('openstack', 'host', 'fence', 'host2')
        stage.report.check(
            'openstack host fence', (done.returncode, done.stderr), (0, ''))
        stage.report.check('openstack host health list', stage.run(
            'openstack', 'host', 'health', 'list', '--state=down', '-fvalue',
            '-cHost').stdout.split(), ['host2'])


SCENES = {scene.__name__: scene for scene in (
    devices, power_cut, partition, service_only, conductor, dead_bmc, outage,
    request)}


def main() -> int:
    parser = harness.parser(
        'nova_lifecycle_sandbox.trials.hosts.fencing', __doc__.splitlines()[0])
    parser.add_argument('scenes', nargs='*', metavar='|'.join(SCENES))
    args = parser.parse_args()
    if set(args.scenes) - SCENES.keys() or args.cells > 1:
        parser.error(f'the scenes are {", ".join(SCENES)}, in one cell')

    def trial(cloud: servers.Cloud, report: harness.Report) -> None:
        stage = Stage(cloud, report)
        with stage.watching():
            for name in args.scenes or SCENES:
                report.heading(str(SCENES[name].__doc__))
                SCENES[name](stage)
                stage.clear()
            report.heading('Throughout')
        report.check(f'guests on two hosts, in {stage.samples} looks',
                     sorted(stage.run_twice), [])
        password = cloud.settings.bmc_password.encode()
        report.check("logs that hold the BMCs' password", [
            path.name for path in cloud.sandbox.paths.log.glob('*.log')
            if password in path.read_bytes()], [])

    return harness.run(
        trial, args.sandbox, shapes.from_options(args), 3, fencing=True)


if __name__ == '__main__':
    sys.exit(main())

# SPDX-License-Identifier: Apache-2.0
"""What tools make of a server that is offloaded, and one that is protected."""

from collections import abc
import functools

from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox.trials.clients import programs
from nova_lifecycle_sandbox.trials.clients import tenant as tenants
from nova_lifecycle_sandbox.trials import harness
from nova_lifecycle_sandbox.trials import servers

OFFLOADED = 'SHELVED_OFFLOADED'

#: By tool: a state, a command, whether that works, and the status after it.
Trial = tuple[str, tuple[str, ...], bool, str]


def _ansible(module: str, args: str) -> tuple[str, ...]:
    return ('ansible', 'localhost', '-m', f'openstack.cloud.{module}',
            '-e', 'ansible_python_interpreter={{ansible_playbook_python}}',
            '-a', f'name=web timeout=60 {args}')


_APPLY = ('tofu', 'apply', '-auto-approve')
_DESTROY = ('tofu', 'destroy', '-auto-approve',
            '-target=openstack_compute_instance_v2.web')
TRIALS: dict[str, list[Trial]] = {
    'tofu': [
        ('protected', _DESTROY, False, 'ACTIVE'),
        ('offloaded', _APPLY, True, 'ACTIVE'),
        ('offloaded', (*_APPLY, '-var=power_state=shutoff'), False, OFFLOADED),
        ('offloaded', _DESTROY, True, 'SOFT_DELETED')],
    'ansible': [
        ('protected', _ansible('server', 'state=absent'), False, 'ACTIVE'),
        ('offloaded', _ansible('server_action', 'action=stop'), False,
         OFFLOADED),
        ('offloaded', _ansible('server_action', 'action=start'), True,
         'ACTIVE'),
        ('offloaded', _ansible('server', 'state=absent'), True,
         'SOFT_DELETED')],
}


def _put_in(server: servers.Server, state: str) -> None:
    server.ours('PUT', '', {'server': {'protected': state == 'protected'}})
    if state == 'offloaded' and server.show()['status'] != OFFLOADED:
        server.stop('offload')
        server.reach(OFFLOADED)


def _works(run: abc.Callable[[], None], report: harness.Report) -> bool:
    try:
        run()
    except errors.SandboxError as exc:
        report.note(' '.join(str(exc).split())[-400:])
        return False
    return True


def run(name: str, tenant: tenants.Tenant, report: harness.Report) -> None:
    steps = programs.SCRIPTS[name][0](tenant)
    report.step(next(steps))
    (live,) = tenant.live_servers()
    server = servers.Server(tenant.cloud, tenant.client, live['id'], 'web')
    try:
        for state, command, works, status in TRIALS[name]:
            _put_in(server, state)
            report.step(f'{state}: {command[0]} ... {command[-1]}')
            worked = _works(functools.partial(tenant.run, *command), report)
            report.check('it works, and the server is',
                         (worked, server.show()['status']), (works, status))
    finally:
        steps.close()
    servers.purge(server)

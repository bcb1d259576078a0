# SPDX-License-Identifier: Apache-2.0
"""Have real tools build, replace and tear down a server; then restore it."""

from collections import abc
import contextlib
import dataclasses
import functools
import shutil
import sys

from nova_lifecycle_sandbox import console
from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import shapes
from nova_lifecycle_sandbox.trials.clients import programs
from nova_lifecycle_sandbox.trials.clients import states
from nova_lifecycle_sandbox.trials.clients import tenant as tenants
from nova_lifecycle_sandbox.trials import harness
from nova_lifecycle_sandbox.trials import servers

ROLES = ('member', 'admin')
_BUILT = {'addresses': ['192.168.7.10', '192.168.7.11'], 'floating': 1,
          'in the group': True, 'volumes': 1}


def _restore(
    tenant: tenants.Tenant, server: servers.Server, first: console.Boot,
    report: harness.Report,
) -> None:
    server.act('restore')
    servers.wait_for('the restore', lambda: server.id not in tenant.trash())
    # It misses its network and volume, unless the tool detached them first.
    if server.show()['status'] == 'SHUTOFF':
        server.act('os-start')
    report.check('the disk of the first server, restored',
                 server.next_boot(first).disk, first.disk)


def _try(
    script: programs.Script, tenant: tenants.Tenant, report: harness.Report,
) -> None:
    cloud = tenant.cloud
    built: list[tuple[servers.Server, console.Boot]] = []
    with contextlib.closing(script(tenant)) as steps:
        for step in steps:
            report.step(step)
            (live,) = tenant.live_servers()
            server = servers.Server(cloud, tenant.client, live['id'], 'web')
            report.check('it has', tenant.attachments(server), _BUILT)
            built.append((server, server.next_boot()))
    report.step('teardown')
    report.check('left in the project', tenant.leftovers(), [])
    report.check('servers in the trash', len(
        tenant.trash() & {server.id for server, _ in built}), len(built))
    _restore(tenant, *built[0], report)
    for server, _ in built:
        server.act('forceDelete')
    servers.wait_for(
        'the purge', lambda: not (tenant.trash() or tenant.live_servers()))


def run(
    cloud: servers.Cloud, report: harness.Report, names: abc.Sequence[str],
    roles: abc.Sequence[str], in_states: bool = False,
) -> None:
    if not cloud.settings.full:
        raise errors.SandboxError('The tools need a sandbox with --full.')
    for name in names:
        for role in roles:
            report.heading(f'{name}, as {role}')
            try:
                tenant = tenants.Tenant(cloud, role)
                cloud.set_attachments(tenant.id, 'release')
                if in_states:
                    states.run(name, tenant, report)
                else:
                    _try(programs.SCRIPTS[name][0], tenant, report)
            except errors.SandboxError as exc:
                report.fail(str(exc))


def main() -> int:
    parser = harness.parser('tools/test-clients', __doc__)
    parser.add_argument('--only', action='append', choices=programs.SCRIPTS)
    parser.add_argument('--role', action='append', choices=ROLES)
    parser.add_argument(
        '--states', action='store_true',
        help='instead, try tofu and ansible on a server that is protected, '
             'and one that is offloaded')
    args = parser.parse_args()
    names = args.only or list(
        states.TRIALS if args.states else programs.SCRIPTS)
    if args.states and not states.TRIALS.keys() >= set(names):
        parser.error(f'--states takes only {" and ".join(states.TRIALS)}.')
    for name in names:
        for program in programs.SCRIPTS[name][1]:
            if not shutil.which(program):
                parser.error(f'{program} is not on PATH. See "Automation" in '
                             f'the manual, or leave {name} out with --only.')
    return harness.run(
        functools.partial(run, names=names, roles=args.role or ROLES,
                          in_states=args.states),
        args.sandbox,
        dataclasses.replace(shapes.from_options(args), full=True),
        2 * args.cells)


if __name__ == '__main__':
    sys.exit(main())

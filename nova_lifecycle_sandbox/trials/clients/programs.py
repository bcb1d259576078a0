# SPDX-License-Identifier: Apache-2.0
"""How each tool builds a server, replaces it, and tears everything down."""

from collections import abc
import pathlib
import shutil

from nova_lifecycle_sandbox import provision
from nova_lifecycle_sandbox.trials.clients import heat
from nova_lifecycle_sandbox.trials.clients import tenant as tenants

_HERE = pathlib.Path(__file__).parent

#: Yields the name of each step after which a new server should be running,
#: and ends once it has torn everything down.
Script = abc.Callable[[tenants.Tenant], abc.Generator[str, None, None]]


def tofu(tenant: tenants.Tenant) -> abc.Generator[str, None, None]:
    shutil.copy(_HERE / 'main.tf', tenant.folder)
    plugins = pathlib.Path(str(shutil.which('tofu'))).parents[1] / 'plugins'
    # The provider knows Cinder by its older name.
    with provision.in_catalog(
        tenant.cloud.admin, 'volumev3', tenant.cloud.settings.url('cinder'),
    ):
        tenant.run('tofu', 'init', f'-plugin-dir={plugins}')
        tenant.run('tofu', 'apply', '-auto-approve')
        yield 'apply'
        tenant.run('tofu', 'apply', '-auto-approve',
                   '-replace=openstack_compute_instance_v2.web')
        yield 'apply -replace'
        tenant.run('tofu', 'destroy', '-auto-approve')


def _play(tenant: tenants.Tenant, tag: str) -> str:
    tenant.run('ansible-playbook', _HERE / 'playbook.yaml', '--tags', tag,
               '--extra-vars', f'project={tenant.id}')
    return tag


def ansible(tenant: tenants.Tenant) -> abc.Generator[str, None, None]:
    yield _play(tenant, 'build')
    yield _play(tenant, 'replace')
    _play(tenant, 'teardown')


def stack(tenant: tenants.Tenant) -> abc.Generator[str, None, None]:
    template = ('--wait', '--template', _HERE / 'stack.yaml', 'web')
    with heat.running(tenant.cloud):
        tenant.run('openstack', 'stack', 'create', *template)
        yield 'stack create'
        tenant.run('openstack', 'stack', 'update', *template,
                   '--parameter', 'generation=second')
        yield 'stack update'
        tenant.run('openstack', 'stack', 'delete', '--yes', '--wait', 'web')


def cleanup(tenant: tenants.Tenant) -> abc.Generator[str, None, None]:
    yield _play(tenant, 'build')
    command = ('openstack', 'project', 'cleanup', '--auto-approve')
    if tenant.role == 'member':
        tenant.run(*command, '--auth-project')
        return
    # With the admin role in its token, the command would also delete other
    # projects' routers. So the administrator joins the project as a member.
    provision.grant(tenant.cloud.admin, 'admin', tenant.id, 'member')
    tenant.run(*command, '--project', tenant.id, user='admin')


#: Each script, and the programs that it needs.
SCRIPTS: dict[str, tuple[Script, tuple[str, ...]]] = {
    'tofu': (tofu, ('tofu',)),
    'ansible': (ansible, ('ansible-playbook',)),
    'heat': (stack, ('heat-engine', 'openstack')),
    'cleanup': (cleanup, ('ansible-playbook', 'openstack')),
}

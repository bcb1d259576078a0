# SPDX-License-Identifier: Apache-2.0
"""A new project, in which a tool is run and its work is looked at."""

import os
import pathlib
import secrets
import subprocess

from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import provision
from nova_lifecycle_sandbox import rest
from nova_lifecycle_sandbox.trials import servers

_TIMEOUT = 1200
_NEUTRON = ('floatingips', 'networks', 'ports', 'routers', 'security_groups')


class Tenant:

    def __init__(self, cloud: servers.Cloud, role: str) -> None:
        self.cloud = cloud
        self.role = role
        self.name = f'{role}-{secrets.token_hex(3)}'
        self.id = provision.account(
            cloud.admin, cloud.settings, self.name, [role])
        self.client = rest.Client(cloud.settings, self.name)
        self.folder = cloud.sandbox.paths.root / 'clients' / self.name
        self.folder.mkdir(parents=True)

    def run(self, *argv: str | pathlib.Path, user: str | None = None) -> None:
        """Run a program with the variables of an openrc file."""
        credentials = self.cloud.services.config.credentials(user or self.name)
        done = subprocess.run(
            argv, cwd=self.folder, timeout=_TIMEOUT, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={'PATH': os.environ['PATH'], 'HOME': str(self.folder),
                 'LC_ALL': 'C.UTF-8',
                 **{f'OS_{key.upper()}': str(value)
                    for key, value in credentials.items()}})
        if done.returncode:
            raise errors.SandboxError(
                f'{argv[0]} exited with {done.returncode}:\n'
                f'{done.stdout[-3000:]}')

    def _neutron(self, kind: str) -> list[servers.Json]:
        path = f'/v2.0/{kind.replace("_", "-")}?project_id={self.id}'
        return list(self.client.get('neutron', path)[kind])

    def live_servers(self) -> list[servers.Json]:
        return list(self.client.get('nova', '/servers/detail')['servers'])

    def trash(self) -> set[str]:
        return {entry['id'] for entry in self.client.get(
            'nova', '/os-lifecycle/trash')['servers']}

    def attachments(self, server: servers.Server) -> servers.Json:
        ports = {port['id']: port for port in self._neutron('ports')
                 if port['device_id'] == server.id}
        groups = {each for port in ports.values()
                  for each in port['security_groups']}
        return {
            'addresses': sorted(server.addresses()),
            'floating': sum(each['port_id'] in ports
                            for each in self._neutron('floatingips')),
            'in the group': any(
                each['name'] == 'web' and each['id'] in groups
                for each in self._neutron('security_groups')),
            'volumes': len(
                server.show()['os-extended-volumes:volumes_attached']),
        }

    def leftovers(self) -> list[str]:
        held = {
            'servers': self.live_servers(),
            'volumes': self.client.get('cinder', '/volumes')['volumes'],
            **{kind: self._neutron(kind) for kind in _NEUTRON}}
        return [kind for kind, found in held.items() for each in found
                if each.get('name') != 'default']

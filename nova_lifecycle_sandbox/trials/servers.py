# SPDX-License-Identifier: Apache-2.0
"""Drive servers through the public APIs, and watch what they do."""

from collections import abc
import functools
import time
import typing as ty

from nova_lifecycle_sandbox import console
from nova_lifecycle_sandbox import control
from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import rest

TIMEOUT = 300
HOST = 'OS-EXT-SRV-ATTR:host'
TASK = 'OS-EXT-STS:task_state'
VERSION_HEADER = {'OpenStack-Nova-Lifecycle-API-Version': '1.0'}

Json = dict[str, ty.Any]
T = ty.TypeVar('T')


def wait_for(
    what: str, check: abc.Callable[[], T | None], timeout: float = TIMEOUT,
) -> T:
    deadline = time.monotonic() + timeout
    pause = 0.2
    while not (result := check()):
        if time.monotonic() > deadline:
            raise errors.SandboxError(f'Waited {timeout} s for {what}.')
        time.sleep(pause)
        pause = min(pause * 1.5, 1.5)
    return result


def refusal(request: abc.Callable[[], object]) -> rest.RequestFailed | None:
    """Make a request, and return the API's refusal if there was one."""
    try:
        request()
    except rest.RequestFailed as exc:
        if exc.status is None:
            raise
        return exc
    return None


class Cloud:
    """A running sandbox, as its admin and the member ``demo`` see it."""

    def __init__(self, sandbox: control.Sandbox) -> None:
        self.sandbox = sandbox
        self.services = sandbox.cloud()
        self.settings = self.services.settings
        self.admin = sandbox.client('admin')
        self.member = sandbox.client('demo')
        #: The hosts that servers may go to.
        self.hosts = self.settings.hosts
        self.cell_is_down = False
        #: Nova's last word on each server: a released one can't be shown.
        self.last_shown: dict[str, Json] = {}

    def use_only(self, hosts: list[str]) -> None:
        self.hosts = hosts
        for host, service in self.admin.compute_services().items():
            self.admin.call('nova', 'PUT', f'/os-services/{service["id"]}', {
                'status': 'enabled' if host in hosts else 'disabled'})

    def set_attachments(self, project_id: str, choice: str | None) -> None:
        self.admin.call(
            'nova', 'PUT', f'/os-lifecycle/retentions/{project_id}',
            {'retention': {'attachments': choice}},
            dict.fromkeys(VERSION_HEADER, '1.3'))

    def _find(self, path: str) -> Json | None:
        try:
            return dict(self.admin.get('nova', path)['server'])
        except rest.RequestFailed as exc:
            if exc.status != 404:
                raise
            return None

    def show(self, server_id: str) -> Json:
        """The server, with the status DELETED once it is gone for good."""
        if shown := self._find(f'/servers/{server_id}'):
            self.last_shown[server_id] = shown
            return shown
        if entry := self._find(f'/os-lifecycle/trash/{server_id}'):
            task = None if entry['status'] == 'trashed' else entry['status']
            return {
                **self.last_shown.get(server_id, {}), 'released': True,
                'status': 'SOFT_DELETED', HOST: entry['host'], TASK: task}
        return {'status': 'DELETED', TASK: None, HOST: None}

    @functools.cached_property
    def image_id(self) -> str:
        reply = self.admin.get('glance', '/v2/images?name=tiny')
        return str(reply['images'][0]['id'])

    @functools.cached_property
    def flavor_id(self) -> str:
        flavors = self.admin.get('nova', '/flavors')['flavors']
        return str(next(f['id'] for f in flavors if f['name'] == 'tiny'))

    @functools.cached_property
    def network_id(self) -> str:
        reply = self.admin.get('neutron', '/v2.0/networks?name=private')
        return str(reply['networks'][0]['id'])

    def create(
        self,
        name: str,
        owner: rest.Client | None = None,
        on_volume: bool = False,
        **fields: object,
    ) -> 'Server':
        """Ask for a server. Only the admin may name its host."""
        owner = owner or (self.admin if 'host' in fields else self.member)
        request = {
            'name': name, 'imageRef': self.image_id,
            'flavorRef': self.flavor_id,
            'networks': [{'uuid': self.network_id}], **fields}
        if on_volume:
            request['block_device_mapping_v2'] = [{
                'boot_index': 0, 'source_type': 'image',
                'uuid': request.pop('imageRef'), 'volume_size': 1,
                'destination_type': 'volume', 'delete_on_termination': True}]
        created = owner.create('nova', '/servers', server=request)
        return Server(self, owner, created['id'], name)

    def evacuate(self, host: str, **options: object) -> str:
        """Start a host job, and return its path."""
        job = self.admin.create('nova', '/os-lifecycle/evacuations',
                                evacuation={'host': host, **options})
        return f'/os-lifecycle/evacuations/{job["id"]}'

    def finished_evacuation(self, path: str) -> Json | None:
        job: Json = self.admin.get('nova', path)['evacuation']
        return None if job['status'] in ('running', 'waiting') else job


class Server:
    """Acts as the server's owner, and looks as the admin."""

    def __init__(
        self, cloud: Cloud, owner: rest.Client, server_id: str, name: str,
    ) -> None:
        self._cloud = cloud
        self._admin = cloud.admin
        self.owner = owner
        self.id = server_id
        self.name = name
        self.path = f'/servers/{server_id}'
        self.trash_path = f'/os-lifecycle/trash/{server_id}'

    def act(self, action: str, body: Json | None = None) -> None:
        self.owner.call('nova', 'POST', f'{self.path}/action', {action: body},
                        VERSION_HEADER)

    def ours(self, method: str, path: str, body: Json | None = None) -> ty.Any:
        """Call one of our routes on this server."""
        return self.owner.call(
            'nova', method, f'/os-lifecycle{self.path}{path}', body,
            dict.fromkeys(VERSION_HEADER, '1.4'))

    def stop(self, mode: str) -> None:
        self.act('os-stop', {'lifecycle:mode': mode})

    def delete(self) -> None:
        self.owner.call('nova', 'DELETE', self.path)

    def hold_or_release(self) -> None:
        held = self._admin.get('nova', self.trash_path)['server']['held']
        self._admin.call(
            'nova', 'PUT', self.trash_path, {'server': {'held': not held}})

    def show(self) -> Json:
        return self._cloud.show(self.id)

    def reach(self, status: str) -> Json:
        def there() -> Json | None:
            now = self.show()
            if now['status'] == 'ERROR':
                fault = now.get('fault', {}).get('message')
                raise errors.SandboxError(f'{self.name} is in ERROR: {fault}')
            return now if now['status'] == status and not now[TASK] else None

        return wait_for(f'{self.name} to be {status}', there)

    def boots(self) -> list[console.Boot]:
        return console.boots(self._admin.call(
            'nova', 'POST', f'{self.path}/action',
            {'os-getConsoleOutput': {}})['output'])

    def next_boot(self, last: console.Boot | None = None) -> console.Boot:
        """Wait until the guest itself reports a boot later than LAST."""
        def reported() -> console.Boot | None:
            latest = self.boots()[-1:]
            return latest[0] if latest and latest[0] != last else None

        self.reach('ACTIVE')
        return wait_for(f'{self.name} to boot', reported)

    def allocations(self) -> Json:
        return dict(self._admin.get(
            'placement', f'/allocations/{self.id}')['allocations'])

    def addresses(self) -> list[str]:
        reply = self._admin.get('neutron', f'/v2.0/ports?device_id={self.id}')
        return [address['ip_address']
                for port in reply['ports'] for address in port['fixed_ips']]


def purge(*doomed: Server) -> None:
    for server in doomed:
        server.act('forceDelete')
    for server in doomed:
        server.reach('DELETED')

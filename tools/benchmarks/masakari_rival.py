# SPDX-License-Identifier: Apache-2.0
"""The real Masakari, from PyPI, beside a sandbox."""

from collections import abc
import contextlib
import datetime
import pathlib
import subprocess
import sys
import time
import typing as ty

from keystoneauth1 import adapter
from keystoneauth1 import identity
from keystoneauth1 import session

from nova_lifecycle_sandbox import config
from nova_lifecycle_sandbox import control
from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import ports

ROOT = pathlib.Path(__file__).resolve().parents[2]
RELEASE = 'masakari==22.0.0'
#: Its wait for Nova to see the host as down, and its API's random delay.
NO_WAIT = {'wait_period_after_service_update': 0, 'notification_delay_max': 0}


def install(environment: pathlib.Path) -> None:
    """Give it an environment of its own, as it is no dependency of ours."""
    if not (environment / 'bin/masakari-manage').exists():
        subprocess.run([sys.executable, '-m', 'venv', environment], check=True)
        subprocess.run([
            environment / 'bin/pip', 'install', '--quiet', '--constraint',
            ROOT / 'constraints/2026.2.txt', RELEASE], check=True)


class Masakari:

    def __init__(self, api: adapter.Adapter) -> None:
        self._api = api

    def _post(self, path: str, **body: object) -> dict[str, ty.Any]:
        (reply,) = self._api.post(path, json=body).json().values()
        return reply

    def watch(self, host: str) -> None:
        segment = self._post('/segments', segment={
            'name': 'all', 'recovery_method': 'auto',
            'service_type': 'COMPUTE'})
        self._post(f'/segments/{segment["uuid"]}/hosts', host={
            'name': host, 'type': 'COMPUTE', 'control_attributes': 'SSH'})

    def report_death(self, host: str) -> abc.Callable[[], bool]:
        """Send what its host monitor does; return a test of the end."""
        path = '/notifications/' + self._post('/notifications', notification={
            'type': 'COMPUTE_HOST', 'hostname': host,
            'generated_time': datetime.datetime.now(datetime.UTC).isoformat(),
            'payload': {'event': 'STOPPED', 'cluster_status': 'OFFLINE',
                        'host_status': 'NORMAL'}})['notification_uuid']
        return lambda: self._api.get(path).json()['notification'][
            'status'] not in ('new', 'running')


@contextlib.contextmanager
def running(
    sandbox: control.Sandbox, environment: pathlib.Path,
    options: abc.Mapping[str, object],
) -> abc.Iterator[Masakari]:
    """Start it with an empty database, as one of the sandbox's processes."""
    cloud, paths = sandbox.cloud(), sandbox.paths
    settings, files = cloud.settings, cloud.config
    name = f'masakari{time.time_ns()}'
    with ports.reserved() as port:
        files.write_ini('masakari', config.merge(files.common(), {
            'DEFAULT': {
                'host': 'controller',
                'masakari_api_listen': layout.LOOPBACK,
                'masakari_api_listen_port': port,
                'os_privileged_user_auth_url': settings.url('keystone'),
                'os_privileged_user_name': 'admin',
                'os_privileged_user_tenant': 'admin',
                'os_privileged_user_password': settings.password,
                'os_user_domain_name': 'Default',
                'os_project_domain_name': 'Default',
                **options},
            'wsgi': {'api_paste_config':
                     environment / 'etc/masakari/api-paste.ini'},
            'taskflow': {'connection': files.database_url(f'{name}-flows')},
            'database': files.database(name)}))
        arguments = ['--config-file', paths.conf('masakari')]
        processes, variables = sandbox.processes, cloud.environment()
        processes.spawn('masakari-manage', [
            environment / 'bin/masakari-manage', *arguments, 'db', 'sync',
        ], variables, job=True)
        processes.finish('masakari-manage')
        processes.spawn('masakari', [
            environment / 'bin/python', '-P',
            pathlib.Path(__file__).with_name('masakari_services.py'),
            *arguments], variables)
        try:
            processes.wait_until('masakari', lambda: ports.is_listening(port))
            http = session.Session(
                identity.Password(**files.credentials('admin')))
            http.session.trust_env = False  # Never through a proxy.
            yield Masakari(adapter.Adapter(
                http, endpoint_override=f'http://{layout.LOOPBACK}:{port}/v1'))
        finally:
            processes.kill('masakari')

# SPDX-License-Identifier: Apache-2.0
"""Run Heat beside a full sandbox, from the programs on PATH."""

from collections import abc
import contextlib
import pathlib
import shutil

import pymysql

from nova_lifecycle_sandbox import config
from nova_lifecycle_sandbox import layout
from nova_lifecycle_sandbox import ports
from nova_lifecycle_sandbox import processes
from nova_lifecycle_sandbox import provision
from nova_lifecycle_sandbox.trials import servers


def _program(name: str) -> pathlib.Path:
    return pathlib.Path(str(shutil.which(name)))


def _configure(cloud: servers.Cloud) -> None:
    with pymysql.connect(
        host=layout.LOOPBACK, port=cloud.settings.port('mariadb'),
        user='stack', password=cloud.settings.password,
    ) as connection:
        connection.query('CREATE DATABASE IF NOT EXISTS heat')
    own = cloud.services.config
    etc = _program('heat-engine').parents[1] / 'etc/heat'
    own.write_ini('heat', config.merge(own.common(), {
        'DEFAULT': {
            'transport_url': own.transport_url(), 'num_engine_workers': 1,
            'environment_dir': etc / 'environment.d',
            'template_dir': etc / 'templates',
            'auth_encryption_key': cloud.settings.password.ljust(32, '0')},
        'database': own.database('heat'),
        'paste_deploy': {'api_paste_config': etc / 'api-paste.ini'},
        'trustee': {**own.service_auth(), 'user_domain_id': 'default'},
    }))


@contextlib.contextmanager
def running(cloud: servers.Cloud) -> abc.Iterator[None]:
    _configure(cloud)
    started = cloud.sandbox.processes
    options = ('--config-file', cloud.sandbox.paths.conf('heat'))
    env = processes.base_environment()
    started.spawn(
        'heat-setup', (_program('heat-manage'), *options, 'db_sync'), env,
        job=True)
    started.finish('heat-setup')
    with contextlib.ExitStack() as stack:
        port = stack.enter_context(ports.reserved())
        stack.callback(started.kill, 'heat-engine', 'heat-api')
        started.spawn('heat-engine', (_program('heat-engine'), *options), env)
        started.spawn('heat-api', (
            _program('heat-wsgi-api'), '--host', layout.LOOPBACK,
            '--port', port, '--', *options), env)
        started.wait_until('heat-api', lambda: ports.is_listening(port))
        stack.enter_context(provision.in_catalog(
            cloud.admin, 'orchestration',
            f'http://{layout.LOOPBACK}:{port}/v1/%(project_id)s'))
        yield

# SPDX-License-Identifier: Apache-2.0
"""Horizon, with our plugin, for a sandbox.

``python -m nova_lifecycle_sandbox.horizon DIR PORT [STATE]`` serves it. Its
files go in STATE, by default ``DIR/state/horizon``, and none in Horizon's own
directories. It needs neither Nova nor the other services in its environment.
"""

import hashlib
import importlib
from importlib import metadata
from importlib import util
import os
import pathlib
import secrets
import shutil
import sys
import threading
import typing as ty

import requests
from webob import static

from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import layout

_SETTINGS = '''\
# Written at each start.
import nova_lifecycle_dashboard.enabled
import openstack_dashboard.local.enabled

# In place of copying the plugin's files there.
openstack_dashboard.local.enabled.__path__ += (
    nova_lifecycle_dashboard.enabled.__path__)

SECRET_KEY = {secret!r}
ALLOWED_HOSTS = [{host!r}, 'localhost']
OPENSTACK_KEYSTONE_URL = {keystone!r}
CACHES = {{'default': {{
    'BACKEND': 'django.core.cache.backends.locmem.LocMemCache'}}}}
STATIC_ROOT = {static!r}
COMPRESS_OFFLINE = True
AVAILABLE_THEMES = [('default', 'Default', 'themes/default')]
CONSOLE_TYPE = None
LOGGING = {{
    'version': 1,
    'disable_existing_loggers': False,
    'handlers': {{'stderr': {{'class': 'logging.StreamHandler'}}}},
    'root': {{'handlers': ['stderr'], 'level': 'WARNING'}},
}}
'''


def check_installed() -> None:
    if not util.find_spec('openstack_dashboard'):
        raise errors.SandboxError(
            'Horizon is not installed. Run "tools/setup --extra dashboard", '
            'or install nova-lifecycle with the extra [dashboard].')


def command(paths: layout.Layout, port: int) -> list[object]:
    return [sys.executable, '-P', '-m', 'nova_lifecycle_sandbox.horizon',
            paths.root, port]


def url(port: int) -> str:
    return f'http://{layout.LOOPBACK}:{port}/'


def is_ready(port: int) -> bool:
    with requests.Session() as session:
        session.trust_env = False  # Never through a proxy.
        try:
            return session.get(f'{url(port)}auth/login/', timeout=60).ok
        except requests.RequestException:
            return False


def _fingerprint() -> str:
    """What the static files are made from."""
    plugin = importlib.import_module('nova_lifecycle_dashboard')
    root = pathlib.Path(plugin.__path__[0])
    digest = hashlib.sha256(metadata.version('horizon').encode())
    for path in sorted([*root.glob('static/**/*.*'),
                        *root.glob('enabled/*.py')]):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _build_static_files(directory: pathlib.Path) -> None:
    stamp, wanted = directory / 'fingerprint', _fingerprint()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    shutil.rmtree(directory, ignore_errors=True)
    management = importlib.import_module('django.core.management')
    management.call_command('collectstatic', interactive=False, verbosity=0)
    management.call_command('compress', force=True, verbosity=0)
    # It has filled the blocks of the cached templates, each from one child.
    importlib.import_module('django.template.autoreload').reset_loaders()
    stamp.write_text(wanted)


def application(keystone_url: str, state: pathlib.Path) -> ty.Any:
    """Set up Django, which a process can do once, and return a WSGI app."""
    check_installed()
    (state / 'local').mkdir(parents=True, exist_ok=True)
    (state / 'local/__init__.py').touch()
    (state / 'local/local_settings.py').write_text(_SETTINGS.format(
        secret=secrets.token_hex(32), host=layout.LOOPBACK,
        keystone=keystone_url, static=str(state / 'static')))
    sys.path.insert(0, str(state))
    os.environ['DJANGO_SETTINGS_MODULE'] = 'openstack_dashboard.settings'
    os.environ['no_proxy'] = layout.LOOPBACK
    pages = importlib.import_module('django.core.wsgi').get_wsgi_application()
    _build_static_files(state / 'static')
    return importlib.import_module('cheroot.wsgi').PathInfoDispatcher({
        '/': pages, '/static': static.DirectoryApp(str(state / 'static'))})


def _server(paths: layout.Layout, port: int, state: pathlib.Path) -> ty.Any:
    return importlib.import_module('cheroot.wsgi').Server(
        (layout.LOOPBACK, port),
        application(paths.load().url('keystone'), state.resolve()))


def in_background(paths: layout.Layout, state: pathlib.Path) -> str:
    """Serve it from this process, until that ends, and return its address."""
    server = _server(paths, 0, state)
    # Its workers are daemons only if the thread that makes them is one.
    preparing = threading.Thread(target=server.prepare, daemon=True)
    preparing.start()
    preparing.join()
    threading.Thread(target=server.serve, daemon=True).start()
    return url(server.socket.getsockname()[1])


def _main(directory: str, port: str, state: str = '') -> None:
    paths = layout.Layout(directory)
    _server(paths, int(port),
            pathlib.Path(state or paths.state / 'horizon')).start()


if __name__ == '__main__':
    _main(*sys.argv[1:])

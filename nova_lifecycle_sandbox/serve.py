# SPDX-License-Identifier: Apache-2.0
"""The programs that a sandbox runs: ``python -m ...serve NAME ARGUMENT...``.

Each imports its service late: the services' imports choose a threading model
and parse the configuration, and no two of them can share a process.
"""

import configparser
import gc
import importlib
from importlib import metadata
import json
import os
import sys
import threading
import typing as ty

from cheroot import wsgi as cheroot

from nova_lifecycle_sandbox import layout


def _application(module: str) -> ty.Any:
    sqlite = importlib.import_module('nova_lifecycle_sandbox.sqlite')
    sqlite.keep_connections()
    application = importlib.import_module(module).application
    sqlite.queue_writers()
    return application


class _FirstRequestAlone:
    """Hold other requests back until one with a token has been answered.

    Keystone loads its policy then, and refuses what it checks meanwhile.
    """

    def __init__(self, application: ty.Any) -> None:
        self._application = application
        self._lock = threading.Lock()
        self._warm = False

    def __call__(self, environ: dict[str, ty.Any], start: ty.Any) -> ty.Any:
        if not self._warm and 'HTTP_X_AUTH_TOKEN' in environ:
            with self._lock:
                if not self._warm:
                    reply = self._application(environ, start)
                    self._warm = True
                    return reply
        return self._application(environ, start)


def _listen(application: ty.Any, port: str) -> None:
    server = cheroot.Server(
        (layout.LOOPBACK, int(port)), application, numthreads=24,
        request_queue_size=512, timeout=60)
    # On a kept-alive connection the request after a chunked upload fails.
    server.keep_alive_conn_limit = 0
    server.start()


def wsgi(api: str, port: str) -> None:
    """Serve a project's own WSGI application."""
    application = _application(f'{api}.wsgi.api')
    if api == 'keystone':
        application = _FirstRequestAlone(application)
    if api == 'neutron':
        # Listing ports needs a backref that only a first query would make.
        importlib.import_module('sqlalchemy.orm').configure_mappers()
    _listen(application, port)


def nova_api(port: str, *services: str) -> None:
    """Serve Nova's API, and run the other services named in its process."""
    application = _application('nova.wsgi.osapi_compute')
    service = importlib.import_module('nova.service')
    for name in services:
        service.Service.create(binary=f'nova-{name}', topic=name).start()
    threading.Thread(target=_map_hosts, daemon=True).start()
    _listen(application, port)


def _configure_nova(config_file: str | os.PathLike[str]) -> None:
    sqlite = importlib.import_module('nova_lifecycle_sandbox.sqlite')
    sqlite.keep_connections()
    sqlite.queue_writers()
    importlib.import_module('nova.monkey_patch').patch()
    config = importlib.import_module('nova.config')
    config.parse_args(['nova', f'--config-file={config_file}'])
    importlib.import_module('oslo_log.log').setup(config.CONF, 'nova')
    importlib.import_module('nova.objects').register_all()


def conductor(config_file: str) -> None:
    """Run a cell's conductor."""
    _configure_nova(config_file)
    importlib.import_module('nova.service').Service.create(
        binary='nova-conductor', topic='conductor').start()
    threading.Event().wait()


def point_cell(name: str, url: str) -> None:
    """Do ``nova-manage cell_v2 update_cell``, by the cell's name."""
    _configure_nova(layout.Layout('.').conf('nova'))
    context = importlib.import_module('nova.context').get_admin_context()
    cells = importlib.import_module('nova.objects').CellMappingList
    (cell,) = [each for each in cells.get_all(context) if each.name == name]
    cell.database_connection = url
    cell.save()


def power_on(host: str) -> None:
    """Start a host for its BMC."""
    control = importlib.import_module('nova_lifecycle_sandbox.control')
    control.Sandbox('.').cloud().power_on(host)


def cinder(port: str, config_file: str) -> None:
    """Run Cinder's API and its other services in one process."""
    # Cinder writes a downloaded image through eventlet's thread pool, which
    # never answers a second native thread. With no pool, it writes directly.
    os.environ['EVENTLET_THREADPOOL_SIZE'] = '0'
    importlib.import_module('cinder.monkey_patch').patch(backend='threading')
    sys.argv += ['--config-file', config_file]
    volume = importlib.import_module('cinder.cmd.volume')
    importlib.import_module('cinder.cmd.backup')  # For its options.
    application = _application('cinder.wsgi.api')
    volume.priv_context.init(
        root_helper=volume.utils.get_root_helper().split())
    volume.os_brick.setup(volume.CONF)
    volume.service.Service.create(binary='cinder-scheduler').start()
    volume.service.Service.create(
        binary='cinder-backup', service_name='backup', coordination=True,
        process_number=1).start()
    # Last: the process takes the id of the last service to start.
    (backend,) = volume.CONF.enabled_backends
    volume.service.Service.create(
        binary='cinder-volume', service_name=backend,
        host=f'controller@{backend}', coordination=True).start()
    _listen(application, port)


def _map_hosts() -> None:
    """Do ``nova-manage cell_v2 discover_hosts`` as the hosts appear."""
    context = importlib.import_module('nova.context').get_admin_context()
    mapping = importlib.import_module('nova.objects.host_mapping')
    expected = layout.Layout('.').load().host_count
    while len(mapping.HostMappingList.get_all(context)) < expected:
        mapping.discover_hosts(context)
        threading.Event().wait(0.5)


def compute(config_file: str) -> None:
    """Run nova-compute with the sandbox's hypervisor."""
    sys.argv[:] = ['nova-compute', '--config-file', config_file]
    command = importlib.import_module('nova.cmd.compute')
    # Nova looks for a driver under nova.virt and nowhere else.
    sys.modules['nova.virt.sandbox'] = importlib.import_module(
        'nova_lifecycle_sandbox.driver')
    command.main()


def commands(command_lines: str) -> None:
    """Run console scripts in turn, for the price of one import."""
    scripts = metadata.entry_points(group='console_scripts')
    for argv in json.loads(command_lines):
        main = scripts[argv[0]].load()
        print('+', *argv, flush=True)
        if not (child := os.fork()):
            sys.argv[:] = argv
            status = main()
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status or 0)
        if os.waitpid(child, 0)[1]:
            sys.exit(1)


def neutron_tables(config_file: str) -> None:
    """Create Neutron's tables from its models: quick, and fit for SQLite."""
    config = configparser.ConfigParser(interpolation=None)
    config.read(config_file)
    url = config['database']['connection']
    head = importlib.import_module('neutron.db.migration.models.head')
    engine = importlib.import_module('sqlalchemy').create_engine(url)
    head.get_metadata().create_all(engine)


def _main() -> None:
    programs: dict[str, ty.Callable[..., None]] = {
        program.__name__: program
        for program in (
            wsgi, nova_api, conductor, point_cell, power_on, cinder, compute,
            commands, neutron_tables)}
    name, *arguments = sys.argv[1:]
    del sys.argv[1:]  # The services parse sys.argv themselves.
    # The default spends a fifth of a start looking for garbage.
    gc.set_threshold(50000, 10, 10)
    try:
        programs[name](*arguments)
    except Exception:
        # A thread that is already running must not keep half a service up.
        sys.excepthook(*sys.exc_info())
        sys.stderr.flush()
        os._exit(1)


if __name__ == '__main__':
    _main()

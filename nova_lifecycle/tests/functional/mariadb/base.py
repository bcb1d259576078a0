# SPDX-License-Identifier: Apache-2.0
"""Put Nova's test databases, the API's and the cells', on a real MariaDB."""

import atexit
import contextlib
import functools
import getpass
import importlib
import shutil
import subprocess
import tempfile
import time

import fixtures
from nova.db import migration
from nova import utils
import pymysql

from nova_lifecycle.tests.functional import fast_sqlite

# The package's own attribute "nova" is another module.
nova_fixtures = importlib.import_module('nova.tests.fixtures.nova')

SERVER = shutil.which('mariadbd', path='/usr/sbin:/usr/libexec:/usr/bin')
_migrated = set()


@functools.cache
def _socket():
    """Start this process's own server, which has no network port."""
    folder = tempfile.mkdtemp(prefix='mariadb-', dir='/tmp')
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    options = ['--no-defaults', f'--datadir={folder}/data',
               f'--user={getpass.getuser()}', '--innodb-file-per-table=off',
               '--innodb-flush-log-at-trx-commit=0', '--skip-sync-frm']
    subprocess.run(['mariadb-install-db', *options], check=True,
                   capture_output=True)
    server = subprocess.Popen(
        ['setpriv', '--pdeathsig=KILL', SERVER, *options, '--skip-networking',
         '--skip-grant-tables', '--max-connections=1000',
         f'--socket={folder}/socket'], stderr=subprocess.DEVNULL)
    atexit.register(server.wait)
    atexit.register(server.kill)
    while server.poll() is None:
        with contextlib.suppress(pymysql.OperationalError):
            pymysql.connect(unix_socket=f'{folder}/socket').close()
            return f'{folder}/socket'
        time.sleep(0.1)
    raise RuntimeError(f'MariaDB ended with {server.returncode}')


def _empty_database(label):
    """Return a URL and a path, as the SQLite helper that this replaces."""
    name = label.replace('-', '_')
    with pymysql.connect(
        unix_socket=_socket(), user='root', autocommit=True,
    ) as connection, connection.cursor() as cursor:
        cursor.execute(f'CREATE DATABASE IF NOT EXISTS `{name}` CHARSET utf8')
        cursor.execute(f'USE `{name}`')
        cursor.execute('SET foreign_key_checks = 0')
        cursor.execute('SHOW TABLES')
        for (table,) in cursor.fetchall():
            if not table.endswith('alembic_version'):
                cursor.execute(f'DELETE FROM `{table}`')
    return f'mysql+pymysql://root@/{name}?unix_socket={_socket()}', None


def _migrate_once(label, database):
    if label not in _migrated:
        migration.db_sync(database=database)
        _migrated.add(label)


class OnMariaDB:
    """Mix in ahead of a functional test class."""

    def setUp(self):
        if not SERVER:
            self.skipTest('MariaDB is not installed.')
        if not utils.concurrency_mode_threading():
            self.skipTest("On eventlet, Nova's fixtures insist on SQLite.")
        for owner, name, replacement in (
            (nova_fixtures, '_use_file_backed_sqlite_with_wal',
             _empty_database),
            (nova_fixtures.Database, '_apply_schema',
             lambda each: _migrate_once(each.database, each.database)),
            (nova_fixtures.CellDatabases, '_cache_schema',
             lambda fixture, cell: _migrate_once(cell, 'main')),
            # Writers are to meet in the database, as they do in production.
            (nova_fixtures.DatabaseWriteLock, '_setUp', lambda fixture: None),
            (fast_sqlite.FastSQLiteFixture, '_setUp', lambda fixture: None),
        ):
            self.useFixture(fixtures.MockPatchObject(owner, name, replacement))
        super().setUp()

# SPDX-License-Identifier: Apache-2.0
"""A thousand servers in a second: copies of one server's database rows."""

import contextlib
import sqlite3

import fixtures

#: By database: each table, with its column that names the server.
_TABLES = {
    'nova_api': {'instance_mappings': 'instance_uuid'},
    'nova_cell1': {
        'instances': 'uuid', 'instance_extra': 'instance_uuid',
        'instance_info_caches': 'instance_uuid',
        'instance_system_metadata': 'instance_uuid'},
}


def ids(count):
    return [f'{each:08}-0000-4000-8000-000000000000' for each in range(count)]


class Copies(fixtures.Fixture):
    """They can be listed, and no more. They are removed at the end.

    :param server: an offloaded one, so that no host looks for the guests.
    """

    def __init__(self, sandbox, server, count):
        super().__init__()
        self._state, self._original = sandbox.paths.state, server.id
        self.ids = ids(count)

    def _tables(self):
        for name, tables in _TABLES.items():
            (path,) = self._state.glob(f'{name}.db')
            with contextlib.closing(sqlite3.connect(path, 60)) as db, db:
                for table, key in tables.items():
                    yield db, table, key

    def _setUp(self):
        self.addCleanup(self._remove)
        for db, table, key in self._tables():
            columns = [
                f'"{name}"' for _, name, *_ in
                db.execute(f'PRAGMA table_info({table})') if name != 'id']
            changed = {f'"{key}"': ':copy',
                       '"display_name"': "'copy-' || substr(:copy, 1, 8)"}
            values = [changed.get(column, column) for column in columns]
            db.executemany(
                f'INSERT INTO {table} ({", ".join(columns)}) SELECT '
                f'{", ".join(values)} FROM {table} WHERE {key} = :original',
                [{'copy': each, 'original': self._original}
                 for each in self.ids])

    def _remove(self):
        for db, table, key in self._tables():
            db.executemany(
                f'DELETE FROM {table} WHERE {key} = ?', zip(self.ids))

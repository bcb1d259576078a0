# SPDX-License-Identifier: Apache-2.0
"""Halve the cost of a test, most of which is SQLite's and SQLAlchemy's."""

import fixtures
import sqlalchemy as sa


class _StatementCache(dict):
    """Compiled statements, shared by the new engines that each test makes."""

    def get(self, key, default=None):
        # The key starts with the engine's own dialect, and all are alike.
        return super().get(key[1:], default)

    def __setitem__(self, key, value):
        super().__setitem__(key[1:], value)


_STATEMENTS = _StatementCache()


class FastSQLiteFixture(fixtures.Fixture):

    def _setUp(self):
        create_engine = sa.create_engine

        def create_fast_engine(url, **options):
            if options.get('poolclass') is sa.NullPool:
                # Each new connection would parse the whole schema again.
                options.update(poolclass=sa.QueuePool, max_overflow=-1)
            engine = create_engine(url, **options)
            engine.update_execution_options(compiled_cache=_STATEMENTS)
            self.addCleanup(engine.dispose)
            return engine

        self.useFixture(fixtures.MonkeyPatch(
            'sqlalchemy.create_engine', create_fast_engine))

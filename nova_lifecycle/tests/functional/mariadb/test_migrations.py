# SPDX-License-Identifier: Apache-2.0
"""Our migrations, on MariaDB."""

import importlib
import pkgutil

from alembic import autogenerate
from alembic.runtime import migration as alembic_migration
from nova import test
import sqlalchemy as sa

from nova_lifecycle import db
from nova_lifecycle.db import base as db_base
from nova_lifecycle.db import migration
from nova_lifecycle.tests.functional.mariadb import base


def _is_ours(name, kind, parents):
    return kind != 'table' or name.startswith('lifecycle_')


class MigrationTest(base.OnMariaDB, test.TestCase):

    def setUp(self):
        super().setUp()
        for module in pkgutil.iter_modules(db.__path__, f'{db.__name__}.'):
            importlib.import_module(module.name)  # Defines its models.
        self.engine = db_base.get_engine()
        existing = sa.MetaData()
        existing.reflect(
            self.engine, only=lambda name, _: _is_ours(name, 'table', None))
        existing.drop_all(self.engine)

    def test_upgrade_gives_the_models_and_can_be_repeated(self):
        self.assertEqual('mysql', self.engine.dialect.name)

        migration.upgrade()
        migration.upgrade()

        self.assertEqual(
            migration.head_revision(), migration.current_revision())
        with self.engine.connect() as connection:
            context = alembic_migration.MigrationContext.configure(
                connection, opts={'include_name': _is_ours,
                                  'version_table': migration.VERSION_TABLE})
            self.assertEqual([], autogenerate.compare_metadata(
                context, db_base.METADATA))

# SPDX-License-Identifier: Apache-2.0
"""Bring our tables up to date, under a version table of our own."""

import pathlib

from alembic import command
from alembic import config
from alembic.runtime import migration
from alembic import script
import sqlalchemy as sa

from nova_lifecycle.db import base

VERSION_TABLE = 'lifecycle_alembic_version'


def _config() -> config.Config:
    location = pathlib.Path(__file__).with_name('migrations')
    alembic_config = config.Config()
    alembic_config.set_main_option(
        'script_location', str(location).replace('%', '%%'))
    return alembic_config


def upgrade(engine: sa.Engine | None = None, revision: str = 'head') -> None:
    alembic_config = _config()
    with (engine or base.get_engine()).begin() as connection:
        alembic_config.attributes['connection'] = connection
        command.upgrade(alembic_config, revision)


def current_revision(engine: sa.Engine | None = None) -> str | None:
    with (engine or base.get_engine()).connect() as connection:
        return migration.MigrationContext.configure(
            connection, opts={'version_table': VERSION_TABLE},
        ).get_current_revision()


def head_revision() -> str | None:
    return script.ScriptDirectory.from_config(_config()).get_current_head()

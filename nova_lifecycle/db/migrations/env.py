# SPDX-License-Identifier: Apache-2.0
"""Run migrations on the connection that ``db.migration`` passes in."""

from alembic import context

from nova_lifecycle.db import migration

context.configure(
    connection=context.config.attributes['connection'],
    version_table=migration.VERSION_TABLE)
with context.begin_transaction():
    context.run_migrations()

# SPDX-License-Identifier: Apache-2.0
"""Add the table of retention rules."""

from alembic import op
import sqlalchemy as sa

revision = '001'
down_revision = None


def upgrade() -> None:
    op.create_table(
        'lifecycle_retentions',
        sa.Column('project_id', sa.String(255), primary_key=True),
        sa.Column('seconds', sa.Integer),
        sa.Column('max_servers', sa.Integer),
        mysql_engine='InnoDB',
        mysql_charset='utf8')

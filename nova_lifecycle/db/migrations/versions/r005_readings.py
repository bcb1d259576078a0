# SPDX-License-Identifier: Apache-2.0
"""Add the table of metrics, and of workers' last passes."""

from alembic import op
import sqlalchemy as sa

revision = '005'
down_revision = '004'


def upgrade() -> None:
    op.create_table(
        'lifecycle_readings',
        sa.Column('name', sa.String(64), primary_key=True),
        sa.Column('taken_at', sa.DateTime, nullable=False),
        sa.Column('value', sa.JSON),
        mysql_engine='InnoDB',
        mysql_charset='utf8')

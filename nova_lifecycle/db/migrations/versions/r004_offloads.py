# SPDX-License-Identifier: Apache-2.0
"""Add the tables of offload snapshots and of turns."""

from alembic import op
import sqlalchemy as sa

revision = '004'
down_revision = '003'


def upgrade() -> None:
    op.create_table(
        'lifecycle_snapshots',
        sa.Column('image_id', sa.String(36), primary_key=True),
        sa.Column('server_id', sa.String(36), nullable=False),
        sa.Index('lifecycle_snapshots_server_id_idx', 'server_id'),
        mysql_engine='InnoDB',
        mysql_charset='utf8')
    op.create_table(
        'lifecycle_turns',
        sa.Column('name', sa.String(64), primary_key=True),
        sa.Column('ends_at', sa.DateTime, nullable=False),
        mysql_engine='InnoDB',
        mysql_charset='utf8')

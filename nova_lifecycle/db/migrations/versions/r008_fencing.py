# SPDX-License-Identifier: Apache-2.0
"""Hosts that are silent, or are being fenced."""

from alembic import op
import sqlalchemy as sa

revision = '008'
down_revision = '007'


def upgrade() -> None:
    op.create_table(
        'lifecycle_host_cases',
        sa.Column('host', sa.String(255), primary_key=True),
        sa.Column('cell_id', sa.String(36), nullable=False),
        sa.Column('cause', sa.String(16)),
        sa.Column('reason', sa.JSON),
        sa.Column('heartbeat', sa.DateTime),
        sa.Column('look_at', sa.DateTime),
        sa.Column('spare_until', sa.DateTime),
        sa.Column('fence_status', sa.String(16)),
        sa.Column('fence_reason', sa.JSON),
        sa.Column('fence_user_id', sa.String(255)),
        sa.Column('fence_at', sa.DateTime),
        sa.Column('token', sa.String(36), nullable=False),
        sa.Column('claimed_until', sa.DateTime),
        mysql_engine='InnoDB',
        mysql_charset='utf8')

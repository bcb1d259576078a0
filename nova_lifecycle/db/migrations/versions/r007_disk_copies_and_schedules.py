# SPDX-License-Identifier: Apache-2.0
"""Add the disks that rebuilds have kept, and schedules."""

from alembic import op
import sqlalchemy as sa

revision = '007'
down_revision = '006'


def upgrade() -> None:
    op.create_table(
        'lifecycle_disk_copies',
        sa.Column('number', sa.BigInteger().with_variant(sa.Integer, 'sqlite'),
                  primary_key=True),
        sa.Column('id', sa.String(36), nullable=False),
        sa.Column('server_id', sa.String(36), nullable=False),
        sa.Column('user_id', sa.String(255)),
        sa.Column('status', sa.String(16), nullable=False),
        sa.Column('image_id', sa.String(36)),
        sa.Column('created_at', sa.DateTime, nullable=False),
        sa.Column('expires_at', sa.DateTime, nullable=False),
        sa.Column('before', sa.JSON, nullable=False),
        sa.UniqueConstraint('id', name='uniq_lifecycle_disk_copies0id'),
        sa.Index('lifecycle_disk_copies_server_id_idx', 'server_id'),
        mysql_engine='InnoDB',
        mysql_charset='utf8')
    op.create_table(
        'lifecycle_schedules',
        sa.Column('server_id', sa.String(36), primary_key=True),
        sa.Column('stop', sa.String(255)),
        sa.Column('start', sa.String(255)),
        sa.Column('timezone', sa.String(255), nullable=False),
        sa.Column('user_id', sa.String(255), nullable=False),
        sa.Column('project_id', sa.String(255), nullable=False),
        sa.Column('roles', sa.JSON, nullable=False),
        sa.Column('done_until', sa.DateTime, nullable=False),
        sa.Column('due_at', sa.DateTime),
        sa.Column('token', sa.String(36)),
        sa.Column('pending', sa.String(16)),
        sa.Column('request_id', sa.String(64)),
        sa.Column('last_action', sa.Integer),
        sa.Column('message', sa.JSON),
        sa.Index('lifecycle_schedules_due_at_idx', 'due_at'),
        mysql_engine='InnoDB',
        mysql_charset='utf8')

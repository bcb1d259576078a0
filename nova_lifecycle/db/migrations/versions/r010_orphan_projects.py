# SPDX-License-Identifier: Apache-2.0
"""Add the tables of deleted projects, and of what they left."""

from alembic import op
import sqlalchemy as sa

revision = '010'
down_revision = '009'


def upgrade() -> None:
    op.create_table(
        'lifecycle_orphan_projects',
        sa.Column('id', sa.String(64), primary_key=True),
        sa.Column('status', sa.String(16), nullable=False),
        sa.Column('first_seen_at', sa.DateTime, nullable=False),
        sa.Column('scanned_at', sa.DateTime, nullable=False),
        sa.Column('unread', sa.JSON, nullable=False),
        sa.Column('attempts', sa.Integer, nullable=False),
        sa.Column('approved_at', sa.DateTime),
        sa.Column('approved_by', sa.String(255)),
        sa.Column('purge_at', sa.DateTime),
        sa.Column('trash_retention', sa.Integer),
        sa.Column('purged_at', sa.DateTime),
        sa.Column('released_at', sa.DateTime),
        sa.Column('released_by', sa.String(255)),
        sa.Column('pending', sa.String(16)),
        sa.Column('transfer', sa.JSON),
        sa.Column('note', sa.JSON),
        sa.Column('due_at', sa.DateTime),
        sa.Column('lease', sa.String(36)),
        sa.Column('lease_until', sa.DateTime),
        sa.Index('lifecycle_orphan_projects_due_at_idx', 'due_at'),
        mysql_engine='InnoDB',
        mysql_charset='utf8')
    op.create_table(
        'lifecycle_orphan_resources',
        sa.Column('project_id', sa.String(64), primary_key=True),
        sa.Column('kind', sa.String(32), primary_key=True),
        sa.Column('id', sa.String(128), primary_key=True),
        sa.Column('name', sa.JSON),
        sa.Column('fate', sa.String(16)),
        sa.Column('reason', sa.JSON),
        sa.Column('attempts', sa.Integer, nullable=False),
        sa.Column('tried_at', sa.DateTime),
        sa.Column('undo', sa.JSON),
        mysql_engine='InnoDB',
        mysql_charset='utf8')

# SPDX-License-Identifier: Apache-2.0
"""Add the tables of orphan scans and findings."""

from alembic import op
import sqlalchemy as sa

revision = '003'
down_revision = '002'


def upgrade() -> None:
    op.create_table(
        'lifecycle_orphan_scans',
        sa.Column('id', sa.Integer, primary_key=True),
        sa.Column('uuid', sa.String(36), nullable=False),
        sa.Column('status', sa.String(16), nullable=False),
        sa.Column('phase', sa.String(32), nullable=False),
        sa.Column('origin', sa.String(16), nullable=False),
        sa.Column('user_id', sa.String(255)),
        sa.Column('project_id', sa.String(255)),
        sa.Column('dry_run', sa.Boolean, nullable=False),
        sa.Column('accept_vanished', sa.Integer, nullable=False),
        sa.Column('created_at', sa.DateTime, nullable=False),
        sa.Column('finished_at', sa.DateTime),
        sa.Column('report', sa.JSON, nullable=False),
        sa.Column('error', sa.Text),
        sa.Column('generation', sa.Integer, nullable=False),
        sa.Column('lease_until', sa.DateTime),
        sa.Index('lifecycle_orphan_scans_uuid_idx', 'uuid', unique=True),
        sa.Index('lifecycle_orphan_scans_status_idx', 'status'),
        mysql_engine='InnoDB',
        mysql_charset='utf8')
    op.create_table(
        'lifecycle_orphans',
        sa.Column('server_id', sa.String(36), primary_key=True),
        sa.Column('name', sa.String(255)),
        sa.Column('project_id', sa.String(255), nullable=False),
        sa.Column('user_id', sa.String(255), nullable=False),
        sa.Column('reason', sa.String(32), nullable=False),
        sa.Column('status', sa.String(16), nullable=False),
        sa.Column('reachable', sa.Boolean, nullable=False),
        sa.Column('holds', sa.JSON, nullable=False),
        sa.Column('first_seen_at', sa.DateTime, nullable=False),
        sa.Column('quarantined_at', sa.DateTime),
        sa.Column('quarantined_by', sa.String(255)),
        sa.Column('approved_at', sa.DateTime),
        sa.Column('approved_by', sa.String(255)),
        sa.Column('trash_at', sa.DateTime),
        sa.Column('trashed_at', sa.DateTime),
        sa.Column('released_at', sa.DateTime),
        sa.Column('released_by', sa.String(255)),
        sa.Column('note', sa.Text),
        sa.Column('pending', sa.String(16)),
        sa.Column('reassigning_to', sa.String(255)),
        sa.Column('was_running', sa.Boolean, nullable=False),
        sa.Column('owner_lock', sa.String(255)),
        sa.Column('due_at', sa.DateTime),
        sa.Column('attempts', sa.Integer, nullable=False),
        sa.Column('lease', sa.String(36)),
        sa.Column('lease_until', sa.DateTime),
        sa.Index('lifecycle_orphans_project_id_idx', 'project_id'),
        sa.Index('lifecycle_orphans_user_id_idx', 'user_id'),
        sa.Index('lifecycle_orphans_due_at_idx', 'due_at'),
        mysql_engine='InnoDB',
        mysql_charset='utf8')

# SPDX-License-Identifier: Apache-2.0
"""Add drains."""

from alembic import op
import sqlalchemy as sa

revision = '009'
down_revision = '008'


def upgrade() -> None:
    op.create_table(
        'lifecycle_drains',
        sa.Column('number', sa.Integer, primary_key=True),
        sa.Column('id', sa.String(36), nullable=False),
        sa.Column('host', sa.String(255), nullable=False),
        sa.Column('active_host', sa.String(255)),
        sa.Column('cell_id', sa.String(36), nullable=False),
        sa.Column('created_at', sa.DateTime, nullable=False),
        sa.Column('status', sa.String(16), nullable=False),
        sa.Column('reason', sa.Text),
        sa.Column('finished_at', sa.DateTime),
        sa.Column('user_id', sa.String(255)),
        sa.Column('allow_reboot', sa.Boolean, nullable=False),
        sa.Column('confirm_resizes', sa.Boolean, nullable=False),
        sa.Column('was_disabled', sa.Boolean, nullable=False),
        sa.Column('live_timeout', sa.Integer, nullable=False),
        sa.Column('undoes', sa.String(36)),
        sa.Column('evacuation_id', sa.String(36)),
        sa.Column('warning', sa.Text),
        sa.UniqueConstraint('id', name='uniq_lifecycle_drains0id'),
        sa.UniqueConstraint(
            'active_host', name='uniq_lifecycle_drains0active_host'),
        sa.Index('lifecycle_drains_finished_at_idx', 'finished_at'),
        mysql_engine='InnoDB',
        mysql_charset='utf8')
    op.create_table(
        'lifecycle_drain_moves',
        sa.Column('job_id', sa.String(36), primary_key=True),
        sa.Column('server_id', sa.String(36), primary_key=True),
        sa.Column('name', sa.String(255)),
        sa.Column('project_id', sa.String(255), nullable=False),
        sa.Column('position', sa.Integer, nullable=False),
        sa.Column('priority', sa.BigInteger, nullable=False),
        sa.Column('trashed', sa.Boolean, nullable=False),
        sa.Column('unit', sa.String(36)),
        sa.Column('status', sa.String(16), nullable=False),
        sa.Column('reason', sa.Text),
        sa.Column('gone', sa.Boolean, nullable=False),
        sa.Column('source', sa.String(255)),
        sa.Column('destination', sa.String(255)),
        sa.Column('method', sa.String(16)),
        sa.Column('arrives', sa.String(32)),
        sa.Column('loses', sa.Text),
        sa.Column('failed_on', sa.Text),
        sa.Column('last_error', sa.Text),
        sa.Column('retry_at', sa.DateTime),
        sa.Column('phase', sa.String(16)),
        sa.Column('migration_id', sa.Integer),
        sa.Column('migration_uuid', sa.String(36)),
        sa.Column('launched_at', sa.DateTime),
        sa.Column('before', sa.Text),
        sa.Index('lifecycle_drain_moves_phase_idx', 'phase'),
        mysql_engine='InnoDB',
        mysql_charset='utf8')

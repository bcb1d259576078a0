# SPDX-License-Identifier: Apache-2.0
"""Add what the trash has released, and the audit trail."""

from alembic import op
import sqlalchemy as sa

revision = '006'
down_revision = '005'


def upgrade() -> None:
    op.add_column(
        'lifecycle_retentions', sa.Column('attachments', sa.String(16)))
    op.create_table(
        'lifecycle_manifests',
        sa.Column('server_id', sa.String(36), primary_key=True),
        sa.Column('cell_id', sa.String(36), nullable=False),
        sa.Column('deleted_at', sa.DateTime),
        sa.Column('contents', sa.JSON, nullable=False),
        mysql_engine='InnoDB',
        mysql_charset='utf8')
    op.create_table(
        'lifecycle_events',
        sa.Column('number', sa.BigInteger().with_variant(sa.Integer, 'sqlite'),
                  primary_key=True),
        sa.Column('id', sa.String(36), nullable=False),
        sa.Column('at', sa.DateTime, nullable=False),
        sa.Column('action', sa.String(64), nullable=False),
        sa.Column('user_id', sa.String(255)),
        sa.Column('project_id', sa.String(255)),
        sa.Column('server_id', sa.String(36)),
        sa.Column('detail', sa.JSON, nullable=False),
        sa.UniqueConstraint('id', name='uniq_lifecycle_events0id'),
        sa.Index('lifecycle_events_at_idx', 'at'),
        sa.Index('lifecycle_events_project_action_idx',
                 'project_id', 'action', 'at'),
        *(sa.Index(f'lifecycle_events_{name}_idx', name, 'at')
          for name in ('action', 'user_id', 'project_id', 'server_id')),
        mysql_engine='InnoDB',
        mysql_charset='utf8')

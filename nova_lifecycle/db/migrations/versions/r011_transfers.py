# SPDX-License-Identifier: Apache-2.0
"""Add transfers."""

from alembic import op
import sqlalchemy as sa

revision = '011'
down_revision = '010'


def upgrade() -> None:
    op.create_table(
        'lifecycle_transfers',
        sa.Column('number', sa.BigInteger().with_variant(sa.Integer, 'sqlite'),
                  primary_key=True),
        sa.Column('id', sa.String(36), nullable=False),
        sa.Column('status', sa.String(16), nullable=False),
        sa.Column('from_project_id', sa.String(255), nullable=False),
        sa.Column('project_id', sa.String(255), nullable=False),
        sa.Column('requested_by', sa.String(255)),
        sa.Column('token', sa.String(36)),
        sa.Column('created_at', sa.DateTime, nullable=False),
        sa.Column('updated_at', sa.DateTime, nullable=False),
        sa.Column('claimed_until', sa.DateTime),
        sa.Column('server_ids', sa.JSON, nullable=False),
        sa.Column('plan', sa.JSON, nullable=False),
        sa.Column('progress', sa.JSON, nullable=False),
        sa.Column('message', sa.JSON),
        sa.UniqueConstraint('id', name='uniq_lifecycle_transfers0id'),
        sa.Index('lifecycle_transfers_status_idx', 'status', 'updated_at'),
        mysql_engine='InnoDB',
        mysql_charset='utf8')
    op.create_table(
        'lifecycle_transfer_servers',
        sa.Column('server_id', sa.String(36), primary_key=True),
        sa.Column('transfer_id', sa.String(36), primary_key=True),
        sa.Column('under_way', sa.String(36)),
        sa.UniqueConstraint(
            'under_way', name='uniq_lifecycle_transfer_servers0under_way'),
        sa.Index('lifecycle_transfer_servers_transfer_id_idx', 'transfer_id'),
        mysql_engine='InnoDB',
        mysql_charset='utf8')
    op.create_table(
        'lifecycle_borrowed_roles',
        sa.Column('project_id', sa.String(255), primary_key=True),
        sa.Column('token', sa.String(36), nullable=False),
        sa.Column('ends_at', sa.DateTime, nullable=False),
        mysql_engine='InnoDB',
        mysql_charset='utf8')

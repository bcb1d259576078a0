# SPDX-License-Identifier: Apache-2.0
"""Add the tables of evacuation jobs."""

from alembic import op
import sqlalchemy as sa
from sqlalchemy.dialects import mysql

revision = '002'
down_revision = '001'


def _create(name: str, *items: sa.schema.SchemaItem) -> None:
    op.create_table(name, *items, mysql_engine='InnoDB', mysql_charset='utf8')


def upgrade() -> None:
    _create(
        'lifecycle_evacuations',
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
        sa.Column('automatic', sa.Boolean, nullable=False),
        sa.Column('arrive_stopped', sa.Boolean, nullable=False),
        sa.Column(
            'accept_disk_loss',
            sa.Text().with_variant(mysql.MEDIUMTEXT(), 'mysql', 'mariadb')),
        sa.Column('host_start_mark', sa.String(36)),
        sa.UniqueConstraint('id', name='uniq_lifecycle_evacuations0id'),
        sa.UniqueConstraint(
            'active_host', name='uniq_lifecycle_evacuations0active_host'),
        sa.Index('lifecycle_evacuations_finished_at_idx', 'finished_at'))
    _create(
        'lifecycle_evacuation_moves',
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
        sa.Column('destination', sa.String(255)),
        sa.Column('arrives', sa.String(32)),
        sa.Column('loses', sa.Text),
        sa.Column('failed_on', sa.Text),
        sa.Column('last_error', sa.Text),
        sa.Column('retry_at', sa.DateTime),
        sa.Column('phase', sa.String(16)),
        sa.Column('migration_id', sa.Integer),
        sa.Column('launched_at', sa.DateTime),
        sa.Column('before', sa.Text),
        sa.Index('lifecycle_evacuation_moves_phase_idx', 'phase'))
    _create(
        'lifecycle_evacuation_leases',
        sa.Column('cell_id', sa.String(36), primary_key=True),
        sa.Column('generation', sa.Integer, nullable=False),
        sa.Column('holder', sa.String(255), nullable=False),
        sa.Column('expires_at', sa.DateTime))
    _create(
        'lifecycle_evacuation_outages',
        sa.Column('host', sa.String(255), primary_key=True),
        sa.Column('cell_id', sa.String(36), nullable=False),
        sa.Column('held_because', sa.Text))

# SPDX-License-Identifier: Apache-2.0
"""The tables of drains, for the functions of the evacuations' store."""

import sqlalchemy as sa

from nova_lifecycle.db import base
from nova_lifecycle.evacuation.drain import records
from nova_lifecycle.evacuation import store

DRAINS = store.Tables(
    store.jobs_table(
        'lifecycle_drains',
        *base.required(
            sa.Boolean, 'allow_reboot', 'confirm_resizes', 'was_disabled'),
        *base.required(sa.Integer, 'live_timeout'),
        *base.optional(sa.String(36), 'undoes', 'evacuation_id'),
        sa.Column('warning', sa.Text)),
    store.moves_table(
        'lifecycle_drain_moves',
        sa.Column('source', sa.String(255)),
        sa.Column('method', sa.String(16)),
        sa.Column('migration_uuid', sa.String(36))),
    records.Drain, records.Move)

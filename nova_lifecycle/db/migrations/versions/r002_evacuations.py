# SPDX-License-Identifier: Apache-2.0
"""Add the tables of evacuation jobs."""

revision = '002'
down_revision = '001'


def upgrade() -> None:
    pass

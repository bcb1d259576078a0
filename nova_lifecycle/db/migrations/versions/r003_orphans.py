# SPDX-License-Identifier: Apache-2.0
"""Add the tables of orphan scans and findings."""

revision = '003'
down_revision = '002'


def upgrade() -> None:
    pass

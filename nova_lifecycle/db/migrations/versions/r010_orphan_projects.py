# SPDX-License-Identifier: Apache-2.0
"""Add orphan projects."""

revision = '010'
down_revision = '009'


def upgrade() -> None:
    pass

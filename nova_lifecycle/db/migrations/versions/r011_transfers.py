# SPDX-License-Identifier: Apache-2.0
"""Add transfers."""

revision = '011'
down_revision = '010'


def upgrade() -> None:
    pass

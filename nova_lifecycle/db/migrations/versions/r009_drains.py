# SPDX-License-Identifier: Apache-2.0
"""Add drains."""

revision = '009'
down_revision = '008'


def upgrade() -> None:
    pass

# SPDX-License-Identifier: Apache-2.0
"""Add fencing."""

revision = '008'
down_revision = '007'


def upgrade() -> None:
    pass

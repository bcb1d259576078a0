# SPDX-License-Identifier: Apache-2.0
"""The operations and invariants of projects."""


def set_up(cloud):
    pass

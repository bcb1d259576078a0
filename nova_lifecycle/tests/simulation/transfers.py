# SPDX-License-Identifier: Apache-2.0
"""The operations and invariants of transfers."""


def set_up(cloud):
    pass

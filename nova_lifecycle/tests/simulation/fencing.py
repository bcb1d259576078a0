# SPDX-License-Identifier: Apache-2.0
"""The operations and invariants of fencing."""


def set_up(cloud):
    pass

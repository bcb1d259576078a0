# SPDX-License-Identifier: Apache-2.0
"""The operations and invariants of drains."""


def set_up(cloud):
    pass

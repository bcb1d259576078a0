# SPDX-License-Identifier: Apache-2.0
"""Who moves, in which order and where to. It sends nothing."""

# SPDX-License-Identifier: Apache-2.0
"""Trials of purges and transfers, on real services."""

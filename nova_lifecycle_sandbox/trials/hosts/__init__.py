# SPDX-License-Identifier: Apache-2.0
"""Trials of fencing and drains, with real guests."""

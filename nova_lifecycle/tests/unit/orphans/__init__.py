# SPDX-License-Identifier: Apache-2.0
"""Tests of the orphans feature that need no cloud."""

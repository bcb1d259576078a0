# SPDX-License-Identifier: Apache-2.0
"""Tests of the patch command and its tools."""

# SPDX-License-Identifier: Apache-2.0
"""Tests of the sandbox that need no cloud."""

# SPDX-License-Identifier: Apache-2.0
"""Drain a live host."""

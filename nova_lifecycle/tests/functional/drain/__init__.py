# SPDX-License-Identifier: Apache-2.0
"""Drains of live hosts."""

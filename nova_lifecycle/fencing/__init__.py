# SPDX-License-Identifier: Apache-2.0
"""Detect a dead host, and fence it."""

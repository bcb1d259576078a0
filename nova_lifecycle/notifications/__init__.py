# SPDX-License-Identifier: Apache-2.0
"""Versioned notifications, a module for each feature."""

# SPDX-License-Identifier: Apache-2.0
"""Tests against a running sandbox, as a user would drive it."""

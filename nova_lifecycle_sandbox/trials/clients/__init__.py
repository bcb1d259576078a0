# SPDX-License-Identifier: Apache-2.0
"""Tenants' own tools, unchanged, against a trash that releases."""

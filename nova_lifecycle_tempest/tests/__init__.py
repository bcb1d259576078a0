# SPDX-License-Identifier: Apache-2.0
"""Tempest tests of the lifecycle API."""

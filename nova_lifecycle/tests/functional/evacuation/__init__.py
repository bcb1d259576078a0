# SPDX-License-Identifier: Apache-2.0
"""Evacuation, through the REST API."""

# SPDX-License-Identifier: Apache-2.0
"""Evacuation's decisions, with no cloud."""

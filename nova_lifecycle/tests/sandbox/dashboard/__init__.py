# SPDX-License-Identifier: Apache-2.0
"""Horizon with our plugin, in Chromium, on the shared sandbox."""

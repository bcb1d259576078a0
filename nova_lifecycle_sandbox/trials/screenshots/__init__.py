# SPDX-License-Identifier: Apache-2.0
"""The manual's screenshots: a module for each dashboard, with its scenes."""

# SPDX-License-Identifier: Apache-2.0
"""Versioned objects, with versions that are apart from Nova's."""

# SPDX-License-Identifier: Apache-2.0
"""The kinds of resource that come with the plugin, by service."""

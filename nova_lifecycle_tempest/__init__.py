# SPDX-License-Identifier: Apache-2.0
"""The Tempest plugin. It imports neither Nova nor nova_lifecycle."""

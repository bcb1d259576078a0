# SPDX-License-Identifier: Apache-2.0
"""Project, Compute, Trash."""

PANEL = 'lifecycle_trash'
PANEL_DASHBOARD = 'project'
PANEL_GROUP = 'compute'
ADD_PANEL = 'nova_lifecycle_dashboard.trash.panel.Trash'

# SPDX-License-Identifier: Apache-2.0
"""Admin, Compute, Lifecycle."""

PANEL = 'lifecycle'
PANEL_DASHBOARD = 'admin'
PANEL_GROUP = 'compute'
ADD_PANEL = 'nova_lifecycle_dashboard.admin.panel.Lifecycle'
ADD_JS_FILES = ['lifecycle/admin-live.js', 'lifecycle/admin-plans.js']
ADD_SCSS_FILES = ['lifecycle/admin.scss']

# SPDX-License-Identifier: Apache-2.0
"""Our actions and tabs on Horizon's own Instances pages."""

PANEL = 'lifecycle_instances'
PANEL_DASHBOARD = 'project'
PANEL_GROUP = 'compute'
ADD_PANEL = 'nova_lifecycle_dashboard.instances.panel.Instances'

_TABS = ('nova_lifecycle_dashboard.instances.tabs.Lifecycle',
         'nova_lifecycle_dashboard.instances.tabs.AuditTrail')
_STOCK = 'openstack_dashboard.dashboards'
EXTRA_TABS = {
    f'{_STOCK}.project.instances.tabs.InstanceDetailTabs': _TABS,
    f'{_STOCK}.admin.instances.tabs.AdminInstanceDetailTabs': _TABS,
}

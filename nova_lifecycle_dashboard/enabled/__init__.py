# SPDX-License-Identifier: Apache-2.0
"""Files to copy to Horizon's ``openstack_dashboard/local/enabled``."""

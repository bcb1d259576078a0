# SPDX-License-Identifier: Apache-2.0
"""How each service lists what every project has."""

from openstack.block_storage.v3 import backup
from openstack.block_storage.v3 import snapshot
from openstack.block_storage.v3 import volume
from openstack.image.v2 import image
from openstack.load_balancer.v2 import load_balancer
from openstack.network.v2 import floating_ip
from openstack.network.v2 import network
from openstack.network.v2 import port
from openstack.network.v2 import quota
from openstack.network.v2 import router
from openstack.network.v2 import security_group
from openstack.network.v2 import security_group_rule
from openstack.network.v2 import subnet
from openstack.network.v2 import trunk
from openstack.orchestration.v1 import stack

from nova_lifecycle.adapters import sdk

BACKUPS, SNAPSHOTS, VOLUMES = (
    sdk.Collection('block-storage', resource, '/detail',
                   ({'all_tenants': 'true'},))
    for resource in (backup.Backup, snapshot.Snapshot, volume.Volume))

# Without "all", others' community images are left out. No query has both the
# hidden images and the rest.
IMAGES = sdk.Collection('image', image.Image, owner_filter='owner', queries=(
    {'visibility': 'all', 'os_hidden': 'false'},
    {'visibility': 'all', 'os_hidden': 'true'}))

FLOATING_IPS = sdk.Collection('network', floating_ip.FloatingIP)
TRUNKS = sdk.Collection('network', trunk.Trunk)
PORTS = sdk.Collection('network', port.Port)
ROUTERS = sdk.Collection('network', router.Router)
SUBNETS = sdk.Collection('network', subnet.Subnet)
NETWORKS = sdk.Collection('network', network.Network)
SECURITY_GROUPS = sdk.Collection('network', security_group.SecurityGroup)
SECURITY_GROUP_RULES = sdk.Collection(
    'network', security_group_rule.SecurityGroupRule)
NETWORK_QUOTAS = sdk.Collection('network', quota.Quota, paged=False)

# An administrator gets every project's. Default policy denies global_tenant.
STACKS = sdk.Collection('orchestration', stack.Stack, owner_filter='tenant',
                        queries=({'show_hidden': 'true'},))
LOAD_BALANCERS = sdk.Collection('load-balancer', load_balancer.LoadBalancer)

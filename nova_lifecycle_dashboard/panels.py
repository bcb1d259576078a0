# SPDX-License-Identifier: Apache-2.0
"""A panel that is in the menu only where the cloud has its feature."""

import typing as ty

import horizon

from nova_lifecycle.osc import client as rest
from nova_lifecycle_dashboard import api


class Panel(horizon.Panel):
    permissions = ('openstack.services.compute',)
    #: Its name in ``GET /os-lifecycle``; empty for the plugin itself.
    feature = ''
    version = rest.FIRST

    def nav(self, context: ty.Any) -> bool:
        return api.in_menu(context['request'], self.feature, self.version)

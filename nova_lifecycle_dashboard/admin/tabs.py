# SPDX-License-Identifier: Apache-2.0
"""The panel's tabs.

Each is a page of its own. Horizon's tab groups load one tab by the address
of another, have no filters, and take the Tab key from the last field of one
tab to the next tab.
"""

import dataclasses

from django import http
from django import urls
from django.utils.translation import gettext_lazy as _

from nova_lifecycle.osc import client as rest
from nova_lifecycle.policies import drain
from nova_lifecycle.policies import evacuation
from nova_lifecycle.policies import fencing
from nova_lifecycle.policies import orphan_projects
from nova_lifecycle.policies import orphans
from nova_lifecycle.policies import transfer
from nova_lifecycle.policies import trash
from nova_lifecycle_dashboard import api
from nova_lifecycle_dashboard import policy


def url_name(name: str) -> str:
    return f'horizon:admin:lifecycle:{name}'


def url(name: str, *args: str) -> str:
    return str(urls.reverse(url_name(name), args=args))


@dataclasses.dataclass(frozen=True)
class Tab:
    #: Also the name of its URL.
    slug: str
    name: str
    rule: str
    feature: str
    version: rest.Version

    @property
    def url(self) -> str:
        return url(self.slug)

    def is_offered(self, request: http.HttpRequest) -> bool:
        return policy.allows(request, self.rule) and api.in_menu(
            request, self.feature, self.version)


HOSTS = Tab('hosts', _('Hosts'), fencing.INDEX, 'fencing', rest.V1_5)
EVACUATIONS = Tab(
    'evacuations', _('Evacuations'), evacuation.INDEX, 'evacuation',
    rest.FIRST)
DRAINS = Tab('drains', _('Drains'), drain.INDEX, 'drain', rest.V1_5)
TRASH = Tab('trash', _('Trash'), trash.ALL_PROJECTS, 'trash', rest.V1_3)
RETENTION = Tab(
    'retention', _('Retention Rules'), trash.RETENTION_INDEX, 'trash',
    rest.V1_3)
ORPHANS = Tab(
    'orphans', _('Orphaned Instances'), orphans.INDEX, 'orphans', rest.FIRST)
PROJECTS = Tab(
    'projects', _('Deleted Projects'), orphan_projects.INDEX,
    'orphan_projects', rest.V1_6)
TRANSFERS = Tab(
    'transfers', _('Transfers'), transfer.SHOW, 'transfer', rest.V1_6)

ALL = (HOSTS, EVACUATIONS, DRAINS, TRASH, RETENTION, ORPHANS, PROJECTS,
       TRANSFERS)


def offered(request: http.HttpRequest) -> list[Tab]:
    return [tab for tab in ALL if tab.is_offered(request)]


def server_url(server_id: str, is_trashed: bool) -> str:
    """Horizon's own page of a server, unless it is in the trash."""
    return str(urls.reverse(
        'horizon:project:lifecycle_trash:detail' if is_trashed
        else 'horizon:admin:instances:detail', args=[server_id]))

# SPDX-License-Identifier: Apache-2.0
"""Helpers for tests of deleted projects."""

import copy
import types

from nova_lifecycle.tests.functional import base as cloud
from nova_lifecycle.tests.functional.orphans import base
from nova_lifecycle.tests.functional.orphans import neighbours

PROJECTS = 'os-lifecycle/orphan-projects'
GONE, LIVING = base.PROJECT, cloud.OTHER_PROJECT
AT_ONCE = {'grace_period': 0, 'trash_retention': 0}


def furnish(near, project_id):
    """Give a project one of everything that lies outside Nova."""
    def add(kind, **fields):
        return near.add(kind, project_id, **fields)

    it = types.SimpleNamespace(
        network=add('network'), security_group=add('security_group'),
        router=add('router', routes=[{'nexthop': '10.0.0.9'}]),
        volume=add('volume'), image=add('image'), backup=add('backup'),
        network_quota=add('network_quota'))
    it.subnet = add('subnet', network_id=it.network)
    on_subnet = {'network_id': it.network,
                 'fixed_ips': [{'subnet_id': it.subnet}]}
    it.port = add('port', **on_subnet, security_groups=[it.security_group])
    it.interface = add('port', **on_subnet, device_id=it.router,
                       device_owner=neighbours.INTERFACE)
    add('port', **on_subnet, device_owner='network:dhcp')
    it.trunk = add('trunk', port_id=it.port)
    it.floating_ip = add('floating_ip', port_id=it.port, router_id=it.router)
    it.snapshot = add('snapshot', volume_id=it.volume)
    it.increment = add('backup', parent=it.backup)
    it.hidden = add('image', os_hidden=True, visibility='private')
    near.volume_quotas[project_id] = 3
    return it


class ProjectTestCase(base.OrphanTestCase):

    def _setup_services(self):
        super()._setup_services()
        self.near = neighbours.Neighbours()
        self.near.start()
        self.addCleanup(self.near.stop)
        self.near.join(self.keystone)
        self.keystone.add_member(LIVING, 'other')
        self.flags(catalog_info='block-storage::publicURL', group='cinder')
        # Nova's fixture names a Glance of its own.
        self.flags(endpoint_override=None, group='glance')

    def delete_project(self):
        self.keystone.delete('project', GONE)
        return self.scan()

    def ours_at(self, method, path='', body=None, status=None, **kwargs):
        return self.call(method, PROJECTS + path, body, status,
                         headers=cloud.LATEST, **kwargs)

    def listed(self, query=''):
        return {each['id']: each for each in
                self.ours_at('GET', f'?{query}')['orphan_projects']}

    def project(self):
        return self.ours_at('GET', f'/{GONE}')['orphan_project']

    def decide(self, action, status=202, **options):
        return self.ours_at(
            'POST', f'/{GONE}/action', {action: options or None}, status)

    def project_refusal(self, action, status=409, **options):
        (fault,) = self.decide(action, status, **options).values()
        return fault['message']

    def with_fate(self, fate):
        """Return the reason of each, by id."""
        return {each['id']: each['reason']
                for each in self.project()['resources']
                if each['fate'] == fate}

    def passes(self, count=1):
        for _pass in range(count):
            self.run_workers()
            self.near.settle()

    def work_until(self, condition):
        self.until(lambda: self.passes() or self.advance(60) or condition())

    def await_purge(self):
        self.work_until(lambda: self.listed()[GONE]['status'] == 'purged')

    def purge(self):
        self.decide('approve', **AT_ONCE)
        self.await_purge()

    def owned_by(self, project_id):
        return copy.deepcopy({
            (kind, id): item for kind, items in self.near.items.items()
            for id, item in items.items()
            if item[neighbours.KINDS[kind].owner] == project_id})

    def trail(self):
        return [
            (each['action'].removeprefix('orphan_project.'), each)
            for each in reversed(self.call(
                'GET', f'os-lifecycle/events?project_id={GONE}',
                headers=cloud.LATEST)['events'])
            if each['action'].startswith('orphan_project.')]

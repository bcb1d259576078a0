# SPDX-License-Identifier: Apache-2.0
"""Alice's project is deleted, approved, released, purged and re-created."""

import datetime

from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.orphans import base as orphans
from nova_lifecycle.tests.functional.orphans import neighbours
from nova_lifecycle.tests.functional.orphans import project_base
from nova_lifecycle.tests.simulation import invariants
from nova_lifecycle.tests.simulation import model
from nova_lifecycle.tests.simulation import operations
from nova_lifecycle.tests.simulation import runbook

_ACTION = f'{project_base.PROJECTS}/{orphans.PROJECT}/action'
_NAMES = {neighbours.CINDER: 'cinder', neighbours.NEUTRON: 'neutron',
          neighbours.GLANCE: 'glance'}


class Promises:
    """What the project has outside Nova, and what may become of it."""

    def __init__(self, cloud):
        self.near = neighbours.Neighbours()
        #: The end of the earliest grace period that may be in force.
        self.purge_at = None
        #: The ids that existed when it was approved.
        self.covered = set()
        self.never = set(vars(
            project_base.furnish(self.near, project_base.LIVING)).values())
        self.wrongs = []
        self.cloud = cloud

    def furnish(self):
        it = project_base.furnish(self.near, orphans.PROJECT)
        self.near.related[it.image].append(project_base.LIVING)
        self.never.add(it.image)
        # The volumes of its servers, which Nova's own fake of Cinder holds.
        for server in self.cloud.living:
            for volume in server.kept_volumes:
                self.near.add('volume', orphans.PROJECT, id=volume)

    def check(self, method, path):
        cloud = self.cloud
        if _NAMES.get(path.split('/')[1]) in cloud.faults.failing:
            raise neighbours.Refusal(503, 'Away')
        id = path.rpartition('/')[2]
        if method != 'DELETE':
            return
        cloud.counts['resources purged'] += 1
        if cloud.keystone.has('project', orphans.PROJECT):
            self.wrongs.append(f'{path} went, though its project exists')
        elif not self.purge_at or cloud.faults.now < self.purge_at:
            self.wrongs.append(f'{path} went before its time')
        elif id in self.never or id not in self.covered:
            self.wrongs.append(f'{path} went, though no approval covers it')


def set_up(cloud):
    cloud.project = Promises(cloud)
    near = cloud.project.near
    near.interfere = cloud.project.check
    near.start()
    cloud.addCleanup(near.stop)
    near.join(cloud.keystone)
    cloud.keystone.add('project', project_base.LIVING)
    cloud.flags(catalog_info='block-storage::publicURL', group='cinder')


def _may_come_back(cloud):
    """A release restores what the approval has put in the trash."""
    for server in cloud.living:
        if server.approved:
            server.restoring, server.stays_off = True, False
            server.releases = False


def _scan(cloud):
    cloud.ask('POST', orphans.SCANS, {}, admin=True)
    operations.workers(cloud)


def _recreate(cloud):
    if not cloud.keystone.has('project', orphans.PROJECT):
        cloud.keystone.add('project', orphans.PROJECT)
        if cloud.project.purge_at:
            _may_come_back(cloud)


@operations.operation(0.7)
def delete_or_recreate_project(cloud):
    if cloud.keystone.has('project', orphans.PROJECT):
        cloud.project.furnish()
        cloud.keystone.delete('project', orphans.PROJECT)
        _scan(cloud)
        handle_project(cloud)
    else:
        _recreate(cloud)
        _scan(cloud)


@operations.operation(3)
def handle_project(cloud):
    if cloud.keystone.has('project', orphans.PROJECT):
        return
    promises = cloud.project
    if promises.purge_at and cloud.random.random() < 0.4:
        _may_come_back(cloud)
        if cloud.ask('POST', _ACTION, {'release': None}, admin=True,
                     headers=operations.LATEST):
            promises.purge_at = None
        return
    grace = cloud.random.choice((0, 0, orphans.GRACE))
    if cloud.ask('POST', _ACTION, {'approve': {'grace_period': grace}},
                 admin=True, headers=operations.LATEST) is not False:
        ends = cloud.faults.now + datetime.timedelta(seconds=grace)
        promises.purge_at = min(ends, promises.purge_at or ends)
        promises.covered = promises.near.ids() | {orphans.PROJECT}
        cloud.counts['projects approved'] += 1
        for server in cloud.living:
            server.approved = True
        # Too late for this approval.
        promises.near.add('image', orphans.PROJECT)
    operations.workers(cloud)


@operations.operation(4)
def wait_for_the_purge(cloud):
    if cloud.project.purge_at:
        cloud.advance(cloud.random.choice((60, orphans.GRACE, base.DAY)))
        operations.workers(cloud)


@invariants.ALWAYS.append
def a_purge_deletes_only_what_it_may(cloud):
    promises = cloud.project
    promises.near.settle()
    model.require(not promises.wrongs, '; '.join(promises.wrongs))
    gone = {id for _kind, id in promises.near.deleted}
    for server in cloud.living:
        # A server that has been given up may outlive its last attachment.
        model.require(
            server.doomed or not gone & {
                id for id in server.kept_volumes
                if server in cloud.holders_of(id)},
            f'A purge has deleted a volume of {server}')


@runbook.FIRST.append
def recreate_the_project(cloud):
    _recreate(cloud)


@invariants.AT_REST.append
def no_project_is_left_half_way(cloud):
    def listed():
        return cloud.call('GET', project_base.PROJECTS,
                          headers=operations.LATEST)['orphan_projects']

    # No worker looks at a project that is at rest, so that waits for a scan.
    if [each for each in listed()
            if each['status'] in ('found', 'purged') and not each['pending']]:
        _scan(cloud)
    model.require(
        not listed(), f'The project exists, but is listed: {listed()}')
    cloud.project.purge_at = None

# SPDX-License-Identifier: Apache-2.0
"""What an operator does once the faults have stopped. It uses only the API."""

import dataclasses

from nova_lifecycle.tests.functional import base
from nova_lifecycle.tests.functional.orphans import base as orphans
from nova_lifecycle.tests.simulation import invariants
from nova_lifecycle.tests.simulation import model
from nova_lifecycle.tests.simulation import operations

ALL = operations.ALL
#: What the operator does first, and for a feature of its own. Each gets the
#: cloud, once its hosts are back and late casts have arrived.
FIRST = []

_WAY_BACK = {
    'stopped': 'os-start', 'paused': 'unpause', 'suspended': 'resume',
    'rescued': 'unrescue', 'resized': 'confirmResize', 'shelved': 'unshelve',
    'shelved_offloaded': 'unshelve', 'soft-delete': 'restore'}
# Nova has no way out of these for a server whose guest or resize is gone.
_NEEDS_GUEST = ('paused', 'rescued', 'resized')
# Only a worker may end these: the plugin begins them.
_OUR_TASKS = ('soft-deleting', 'restoring', 'powering-on', 'powering-off')


def _wait(cloud, passes=2):
    for _pass in range(passes):
        cloud.advance(400)
        cloud.perform(ALL['workers'])


def _check(cloud):
    for invariant in invariants.AT_REST:
        invariant(cloud)


def recover(cloud):
    cloud.note('The faults stop.', indent='')
    with cloud.faults.suspended():
        cloud.keystone.add('user', orphans.ALICE)
        cloud.call('POST', orphans.SCANS, {})
        for host in sorted(cloud.faults.dead):
            cloud.bring_back(host)
        cloud.faults.release()
        for chore in FIRST:
            chore(cloud)
        for server in cloud.living:
            for step in _unbind(server):
                cloud.perform(step, server)
        _wait(cloud, passes=3)
        _settle_trash(cloud)
        for attempt in range(7):
            steps = [(step, server) for server in cloud.living
                     for step in _next_steps(cloud, server, attempt >= 3)]
            for step, server in steps:
                cloud.note(f'runbook: {step.name}', server, indent='')
                if server.row:
                    cloud.perform(step, server)
            _wait(cloud, passes=1)
            if not steps:
                break
        _check(cloud)
    cloud.faults.failing = set()


def _settle_trash(cloud):
    """Check the bound, then lift it, as every server is to run."""
    if any(server.in_trash for server in cloud.living):
        for quota in (cloud.quota, 1):
            cloud.set_quota(quota)
            _wait(cloud, passes=1)
            invariants.the_trash_keeps_its_bound(cloud)
    cloud.set_quota(-1)
    cloud.configure(trash_offload_after=0)


def _unbind(server):
    if server.row and server.row.disable_terminate:
        yield ALL['unprotect']
    if server.scheduled and not server.in_trash:
        yield ALL['unschedule']


def _next_steps(cloud, server, last_resort):
    row = server.row
    model.require(row.task_state not in _OUR_TASKS,
                  f'{server} is still {row.task_state}')
    model.require(not (server.in_trash and row.task_state and
                       row.task_state.startswith('shelving')),
                  f'{server} is still {row.task_state} in the trash')
    yield from _unbind(server)
    if row.locked:
        yield ALL['unlock']
    if server.doomed or (server.in_trash and row.terminated_at):
        if row.task_state and not server.in_trash:
            yield _RESET
        yield _PURGE
    elif row.task_state and row.vm_state.startswith('shelved'):
        yield ALL['unshelve']
        yield _RESET
    elif row.task_state or (last_resort and row.vm_state in _NEEDS_GUEST):
        yield _RESET
    elif row.vm_state in _WAY_BACK:
        if last_resort and row.vm_state == 'stopped':
            yield from _make_disk(server)
        yield ALL[_WAY_BACK[row.vm_state]]
    elif not row.host:
        yield ALL['os-start']
    elif row.vm_state != 'active' or cloud.guests(server) != [row.host]:
        yield _REBOOT
        yield from _make_disk(server)


def _make_disk(server):
    if server.data is None:
        # Its owner gave the disk up, and the new one was never made.
        yield ALL['rebuild']


def _reboot(cloud, server):
    cloud.action(server, 'reboot', {'type': 'HARD'})
    if 'stop it, and then start it' in cloud.reply.text:
        cloud.action(server, 'os-stop')


def _purge(cloud, server):
    if server.held:
        cloud.ask('PUT', f'os-lifecycle/trash/{server.id}',
                  {'server': {'held': False}}, admin=True)
    operations.force_delete(cloud, server)


_PURGE = operations.Operation('purge', _purge, 0)
_REBOOT = dataclasses.replace(ALL['reboot'], run=_reboot)
_RESET = operations.Operation('reset', lambda cloud, server: cloud.action(
    server, 'os-resetState', {'state': 'error'}, admin=True), 0)


def purge_everything(cloud):
    cloud.note('Every server is deleted, and expires.', indent='')
    with cloud.faults.suspended():
        for server in cloud.living:
            cloud.perform(ALL['delete'], server)
        cloud.advance(base.DAY)
        _wait(cloud)
        model.require(not cloud.living, f'{cloud.living} were never purged')
        _check(cloud)
    cloud.counts['servers'] = len(cloud.servers)
    cloud.counts['servers that Nova may have leaked for'] = sum(
        server.nova_may_leak for server in cloud.servers)

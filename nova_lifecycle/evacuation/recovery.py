# SPDX-License-Identifier: Apache-2.0
"""A server's ``recovery``: what its owner wants done if its host dies."""

from collections import abc
import functools

from nova.compute import vm_states

from nova_lifecycle.adapters.nova import locks
from nova_lifecycle.adapters.nova import migrations
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.policies import servers as policies
from nova_lifecycle.runtime import feature
from nova_lifecycle.runtime import notifications

#: In system_metadata, but for the default.
KEY = 'lifecycle_recovery'

RESTART = 'restart'
STOPPED = 'stopped'
MANUAL = 'manual'


def of(instance: types.Instance) -> str:
    return instance.system_metadata.get(KEY, RESTART)


def _prepare(
    context: types.Context, instance: types.Instance, choice: str,
) -> abc.Callable[[], None]:
    context.can(policies.RECOVERY, servers.policy_target(instance))
    if choice == of(instance):
        return lambda: None
    locks.check_lock(context, instance)
    # A task would save its own copy of system_metadata over the choice, and so
    # would the revert of a move between cells.
    if instance.task_state or (
        instance.vm_state == vm_states.RESIZED and
        migrations.is_changing_cell(context, instance.uuid)
    ):
        raise exceptions.Busy(
            f'Server {instance.uuid} is {instance.task_state or "resized"}. '
            f'Set its recovery when that has ended.')
    return functools.partial(_write, context, instance, choice)


def _write(
    context: types.Context, instance: types.Instance, choice: str,
) -> None:
    servers.swap(
        context, instance, {KEY: None if choice == RESTART else choice})
    notifications.about_server(
        context, 'server.recovery_set', instance, recovery=choice)


SETTING = feature.Setting(
    lambda context, instance: of(instance),
    {'type': 'string', 'enum': [RESTART, STOPPED, MANUAL]}, _prepare,
    since=(1, 5))

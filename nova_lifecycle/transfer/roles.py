# SPDX-License-Identifier: Apache-2.0
"""Borrow a role in a project, since Cinder gives a volume to its caller's."""

from collections import abc
import contextlib

from nova_lifecycle.adapters import keystone_roles
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import leases
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.transfer import store

CLAIM_SECONDS = 120


@contextlib.contextmanager
def borrowed(context: types.Context, project_id: str) -> abc.Iterator[None]:
    """A role that the operator has granted is used, and left as it is."""
    client, role = keystone_roles.Client(), conf.CONF.lifecycle.transfer_role
    if client.has_role(project_id, role) and (
            project_id not in store.projects_with_borrowed_role(context)):
        yield
        return
    lease = leases.claim(
        context, store.ROLE_CLAIMS, project_id, CLAIM_SECONDS, create=True)
    if lease is None:
        raise exceptions.Overtaken(
            f'Another volume is on its way to project {project_id}.')
    try:
        client.set_role(project_id, role, held=True)
        yield
    finally:
        with runtime.sparing(f'the role in project {project_id}'):
            _give_up(context, lease)


def _give_up(context: types.Context, lease: leases.Lease) -> None:
    lease.renew(context)
    client, role = keystone_roles.Client(), conf.CONF.lifecycle.transfer_role
    if client.has_role(str(lease.key), role):
        client.set_role(str(lease.key), role, held=False)
    lease.release(context)


def give_up_leftovers(context: types.Context) -> None:
    def give_up(project_id: str) -> None:
        if lease := leases.claim(
                context, store.ROLE_CLAIMS, project_id, CLAIM_SECONDS):
            _give_up(context, lease)

    runtime.for_each(store.projects_with_borrowed_role(context), give_up)

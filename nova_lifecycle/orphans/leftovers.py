# SPDX-License-Identifier: Apache-2.0
"""What else a deleted owner left behind. It is reported, never touched."""

import typing as ty

from nova_lifecycle.adapters import keystone
from nova_lifecycle.adapters import leftovers
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.orphans import owners
from nova_lifecycle.orphans import records

Kind = keystone.Kind


def of_owner(
    context: types.Context, kind: Kind, owner_id: str,
) -> dict[str, ty.Any]:
    """The owner need have no server left."""
    if not owners.Directory(context).is_deleted(kind, owner_id):
        raise exceptions.OwnerExists(
            f'The {kind} {owner_id} exists, so it has left nothing behind. '
            f'List its resources with the usual commands.')
    if kind is Kind.PROJECT:
        return leftovers.of_project(owner_id)
    return leftovers.of_user(context, owner_id)


def of_finding(
    context: types.Context, finding: records.Finding,
) -> dict[str, ty.Any]:
    if finding.reason == records.Reason.USER_DELETED:
        return leftovers.of_user(context, finding.user_id)
    found = leftovers.of_project(finding.project_id)
    try:
        if owners.Directory(context).is_deleted(Kind.USER, finding.user_id):
            found |= leftovers.of_user(context, finding.user_id)
    except keystone.KeystoneError as error:
        found['key_pairs'] = leftovers.not_checked(str(error))
    return found

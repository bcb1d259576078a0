# SPDX-License-Identifier: Apache-2.0
"""Cinder's calls for giving a volume to another project."""

from collections import abc
import contextlib
import typing as ty

from cinderclient import exceptions as cinder_exceptions
from nova.volume import cinder as nova_cinder

from nova_lifecycle.adapters import cinder
from nova_lifecycle.adapters import keystone_roles
from nova_lifecycle.adapters import types

#: A volume or a snapshot, as Cinder shows it to an administrator.
Resource: ty.TypeAlias = dict[str, ty.Any]

PROJECT = 'os-vol-tenant-attr:tenant_id'

# Wallaby's, the first to show the id of a volume's type.
_VERSION = '3.63'
_OFFER_NAME = 'nova-lifecycle'


@contextlib.contextmanager
def _refusals() -> abc.Iterator[None]:
    try:
        yield
    except cinder_exceptions.ClientException as error:
        if error.code not in (400, 403, 404, 409, 413):
            raise
        raise cinder.Refused(str(error.message).rstrip('.')) from error


class Client:
    """Calls as ``[lifecycle_auth]``, in its own project or in another."""

    def __init__(
        self, context: types.Context, project_id: str | None = None,
    ) -> None:
        self._api = nova_cinder.cinderclient(
            keystone_roles.context_in(context, project_id), _VERSION,
            skip_version_check=True)

    def volume(self, volume_id: str) -> Resource | None:
        try:
            return self._api.volumes.get(volume_id).to_dict()
        except cinder_exceptions.NotFound:
            return None

    def _of_volume(self, manager: ty.Any, volume_id: str) -> list[Resource]:
        return [each.to_dict() for each in manager.list(
            search_opts={'all_tenants': 1, 'volume_id': volume_id})]

    def snapshots(self, volume_id: str) -> list[Resource]:
        return self._of_volume(self._api.volume_snapshots, volume_id)

    def holders(self, volume_id: str) -> set[str]:
        """Return its servers, with those that have only reserved it."""
        return {each['instance'] or 'none' for each in self._of_volume(
            self._api.attachments, volume_id)}

    def may_use_type(self, project_id: str, type_id: str) -> bool:
        return self._api.volume_types.get(type_id).is_public or any(
            each.project_id == project_id
            for each in self._api.volume_type_access.list(type_id))

    def room(self, project_id: str) -> dict[str, int]:
        """Return what is left of each quota that has a limit."""
        quotas = self._api.quotas.get(project_id, usage=True).to_dict()
        return {
            name: each['limit'] - each['in_use'] - each.get('reserved', 0)
            for name, each in quotas.items()
            if isinstance(each, dict) and each['limit'] >= 0}

    def show_as_free(self, volume_id: str) -> None:
        """Cinder transfers what is available, and deletes nothing attached."""
        with _refusals():
            self._api.volumes.reset_state(volume_id, 'available', 'attached')

    def set_status(self, volume_id: str, status: str) -> None:
        with _refusals():
            self._api.volumes.reset_state(volume_id, status)

    def offer(self, volume_id: str) -> tuple[str, str]:
        """Return the id and the key of a new offer."""
        with _refusals():
            made = self._api.transfers.create(volume_id, _OFFER_NAME)
        return made.id, made.auth_key

    def accept(self, offer_id: str, key: str) -> None:
        with _refusals():
            self._api.transfers.accept(offer_id, key)

    def withdraw_offers(self, volume_id: str) -> None:
        """Delete those that we made."""
        for each in self._of_volume(self._api.transfers, volume_id):
            if (each['volume_id'], each['name']) == (volume_id, _OFFER_NAME):
                with contextlib.suppress(cinder_exceptions.NotFound):
                    self._api.transfers.delete(each['id'])

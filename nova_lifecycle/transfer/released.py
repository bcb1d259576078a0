# SPDX-License-Identifier: Apache-2.0
"""What a server in the trash has given up, and a restore would take back."""

import dataclasses

from nova_lifecycle.adapters import types
from nova_lifecycle import states
from nova_lifecycle.transfer import records
from nova_lifecycle.trash import service as trash


def _manifest(
    context: types.Context, instance: types.Instance,
) -> trash.Manifest | None:
    if states.is_trashed(instance) and trash.entry_of(instance).has_released:
        return trash.manifest_of(instance.obj_context, instance)
    return None


def volumes(context: types.Context, instance: types.Instance) -> list[str]:
    manifest = _manifest(context, instance)
    listed = manifest.contents['volumes'] if manifest else []
    return list(filter(None, [instance.system_metadata.get(trash.LACKS_ROOT),
                              *(each['volume_id'] for each in listed)]))


def ports(
    context: types.Context, instance: types.Instance,
) -> list[records.Json]:
    manifest = _manifest(context, instance)
    return manifest.contents['ports'] if manifest else []


def follow(
    context: types.Context, transfer: records.Transfer,
    instance: types.Instance,
) -> None:
    """Keep a restore from taking what has stayed with the old project."""
    manifest = _manifest(context, instance)
    if manifest is None:
        return
    was, copies = manifest.contents, transfer.progress.successors
    contents = was.copy()
    contents['ports'] = [
        {**port, 'floating': [], 'qos_policy_id': None,
         'security_groups': [copies.get(each, each)
                             for each in port.get('security_groups', ())]}
        for port in was['ports'] if port['made_by_nova']]
    if was['group'] not in transfer.plan.server_groups:
        contents['group'] = None
    trash.save_manifest(
        context, dataclasses.replace(manifest, contents=contents))

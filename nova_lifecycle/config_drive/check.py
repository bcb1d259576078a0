# SPDX-License-Identifier: Apache-2.0
"""The ``nova-lifecycle check`` item for ``img_config_drive``."""

import typing as ty

from oslo_upgradecheck import upgradecheck

from nova_lifecycle.adapters import glance

PROPERTY = 'img_config_drive'
_MAX_SHOWN_LENGTH = 80


def images() -> upgradecheck.Result:
    """Warn of each image in Glance that Nova would refuse."""
    bad = []
    notes = []
    try:
        for image in glance.all_images():
            value = image.get(PROPERTY, 'optional')
            if value not in glance.CONFIG_DRIVE_VALUES:
                bad.append(_describe(image))
    except glance.NoCredentials as error:
        # The check of the options warns of this.
        return upgradecheck.Result(
            upgradecheck.Code.SUCCESS, f'Skipped: {error}')
    except glance.Unavailable as error:
        notes.append(f'Not every image was checked: {error}')

    if bad:
        allowed = ' or '.join(glance.CONFIG_DRIVE_VALUES)
        notes += [
            'Nova refuses to create, rebuild or rescue with these images. '
            f'Set {PROPERTY} to {allowed}, or unset it:', *bad]
    if notes:
        return upgradecheck.Result(upgradecheck.Code.WARNING, '\n'.join(notes))
    return upgradecheck.Result(upgradecheck.Code.SUCCESS)


def _describe(image: dict[str, ty.Any]) -> str:
    # Tenants write names and values: repr() keeps their control characters
    # off the operator's terminal, and shows stray spaces.
    name, value = (
        repr(str(image.get(key) or '')[:_MAX_SHOWN_LENGTH])
        for key in ('name', PROPERTY))
    return f'{image["id"]} ({name}, project {image.get("owner")}): {value}'

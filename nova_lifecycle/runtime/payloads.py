# SPDX-License-Identifier: Apache-2.0
"""The base of our versioned objects."""

from oslo_versionedobjects import base

# Gives a class its fields without adding it to the registry, which is global:
# Nova would take a registered class for one of its own.
versioned = base.VersionedObjectRegistry.objectify


@versioned
class LifecycleObject(base.VersionedObject):
    # The envelope that consumers of Nova's notifications already parse.
    OBJ_SERIAL_NAMESPACE = 'nova_object'
    OBJ_PROJECT_NAMESPACE = 'nova_lifecycle'

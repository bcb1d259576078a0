# SPDX-License-Identifier: Apache-2.0
"""``openstack server trash ...``, under the names of the entry points."""

from nova_lifecycle.osc.trash import change
from nova_lifecycle.osc.trash import purge
from nova_lifecycle.osc.trash import restore
from nova_lifecycle.osc.trash import show

DetachTrash = change.DetachTrash
ListTrash = show.ListTrash
ListTrashUsage = show.ListTrashUsage
PurgeTrash = purge.PurgeTrash
RestoreTrash = restore.RestoreTrash
SetTrash = change.SetTrash
ShowTrash = show.ShowTrash

# SPDX-License-Identifier: Apache-2.0
"""What other features may ask of the trash."""

from nova_lifecycle.trash import control
from nova_lifecycle.trash import delete
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import gaps
from nova_lifecycle.trash import listing
from nova_lifecycle.trash import notifications
from nova_lifecycle.trash import recovery
from nova_lifecycle.trash import release
from nova_lifecycle.trash import restore
from nova_lifecycle.trash import retention
from nova_lifecycle.trash import store

move_to_trash = delete.move_to_trash
restore_server = restore.restore
set_deadline = control.update
manifests = store.manifests
rules = store.page
rule_of = store.get
delete_rule = store.delete
finish_without_host = recovery.finish_without_host
retention_of = retention.for_project
is_on = retention.trash_is_on
entry_of = control.read
write = control.write
gaps_of = gaps.read
announce = notifications.send
usage = listing.usage
describe_ports = release.ports_now
manifest_of = release.manifest_of
save_manifest = store.save_manifest

Manifest = store.Manifest

DELETED_AT = entry.DELETED_AT
GAPS = gaps.KEY
HELD = entry.HELD
RELEASE = entry.RELEASE
LACKS_ROOT = entry.LACKS_ROOT
TO_CONNECT = entry.TO_CONNECT

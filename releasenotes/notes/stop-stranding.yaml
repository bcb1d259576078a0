---
upgrade:
  - |
    ``os-resetState`` now answers 409, with the way out, for a server that is
    shelved or being offloaded. It used to leave one that nothing could start.
  - |
    Before you remove the plugin, run the new ``nova-lifecycle snapshots
    release``. Stock Nova cannot delete the snapshots that offloads protect.
critical:
  - |
    If Nova's own offload failed after it had destroyed the disk, an unshelve
    booted a blank disk and deleted the snapshot. It now ends the offload, and
    a second unshelve brings the server back with its data.
fixes:
  - |
    A server that a reset left ``ACTIVE`` or ``ERROR`` on no host comes back
    with its data by a start or an unshelve. Its reboot is a 409, not a 500.
  - |
    A start or unshelve ignores a ``same_host`` hint whose server is deleted,
    in the trash or on no host, and an empty zone that the server never asked
    for. When no host is found, the message names the rules that bind.
  - |
    An offload waits ``[lifecycle] offload_cast_timeout``, not 5 seconds, for
    Glance to make a Ceph snapshot active.
  - |
    Starting many members of one server group no longer ties up the conductors'
    RPC threads, or fails after a minute.

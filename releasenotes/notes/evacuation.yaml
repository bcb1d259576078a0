---
features:
  - |
    ``openstack host evacuation create`` empties a forced-down host, in the
    order of the flavor extra spec ``lifecycle:priority``. Servers wait for
    room, failed moves are tried elsewhere, and a disk that is local to the dead
    host is given up only on request. With ``[lifecycle] evacuation_automatic``
    a job starts when a fencing tool marks a host forced down.
upgrade:
  - |
    Jobs need ``[lifecycle_auth]`` on the conductors, and use only destinations
    that run the plugin.
  - |
    A server that is evacuated into the stopped state is no longer booted first,
    so its evacuation sends no ``power_off`` notifications.
fixes:
  - |
    Nova's own evacuate answers 409 to a repeated call, moves the members of an
    affinity group to one host, and keeps the disks on a source that returns
    until the move is done.
  - |
    nova-compute no longer asks Placement about every server on its host for each
    claim, so the time to empty a host grows in line with its servers. Hosts with
    ``[pci] report_in_placement`` still ask.

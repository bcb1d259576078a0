---
features:
  - |
    ``GET /os-lifecycle/events``, in microversion 1.3, is an audit trail of
    every feature. Events outlive their server, and are kept for
    ``[lifecycle] event_retention``, 400 days by default.
  - |
    A server that waits for room in an evacuation is told how much the trash
    holds on the hosts of its cell.
upgrade:
  - |
    ``os-simple-tenant-usage`` ends a trashed or purged server at its delete.
    That applies to servers deleted before the upgrade too, so a report of a
    past period may now be lower.
  - |
    An evacuation job skips a trashed server, where it used to move it or wait,
    while a fenced host of the cell has a live server or no host has room. The
    job then ends ``incomplete``.
fixes:
  - |
    ``os-simple-tenant-usage`` leaves out the time that a restored server spent
    in the trash, and logs no schema error for a trashed one. An evacuation, and
    a start after an offload, keep a server's earlier hours.
  - |
    In Nova's notifications, a trashed server's ``deleted_at`` is the time of
    its delete. It was the deadline, or the year 9000 for a held server.

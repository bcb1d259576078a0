---
features:
  - |
    Stop and suspend take ``lifecycle:mode``: ``offload`` frees the server's
    host, ``retain`` keeps it, and ``auto`` follows ``[lifecycle] stop_mode`` or
    the flavor's ``lifecycle:stop_mode`` where that loses nothing. A plain start
    brings the server back. ``openstack server stop`` and ``suspend`` take
    ``--mode``, ``--accept-loss`` and ``--wait``.
  - |
    ``[lifecycle] idle_offload_after`` offloads servers that have long been
    stopped. It is off by default.
  - |
    ``openstack server stopped usage`` and ``list`` show what stopped servers
    hold, what offload would free, and what blocks the rest.
fixes:
  - |
    A shelve offload that failed after the guest was destroyed can be repeated
    on every driver.
  - |
    A plain stop or start that is cut short by a lost message or a database
    outage ends after ``[lifecycle] offload_cast_timeout``. It used to leave the
    server ``powering-off`` or ``powering-on`` until ``nova-compute`` restarted.
critical:
  - |
    If the database went away while libvirt was spawning an offloaded server,
    the host could keep a guest whose disk had been removed, and delete the
    snapshot, which was the only copy. Such a server now stays offloaded, with
    its snapshot. Upgrade every compute.

---
features:
  - |
    A scan now finds every deleted project that still owns something in Nova,
    Cinder, Glance, Neutron, Heat or Octavia. ``openstack project orphan show``
    gives the plan, and ``approve`` purges it after the grace period and the
    trash, sparing what other projects use. ``release`` undoes an approval, and
    ``transfer`` gives the servers, volumes and images to another project. The
    REST calls are in version 1.6.
upgrade:
  - |
    A scan now lists the resources of every project in those services, as
    ``[lifecycle_auth]``, and Keystone's notification of any deleted project
    starts one. ``[lifecycle] orphan_skipped_kinds`` leaves kinds out.
  - |
    The brake also counts deleted projects that own no server. The first scan
    of an old cloud may fail until it is run with ``--accept-vanished``.

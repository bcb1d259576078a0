---
features:
  - |
    ``[lifecycle] trash_offload_after`` offloads every trashed server after a
    time, so that the trash costs no host. Offloaded servers can be restored.
upgrade:
  - |
    On hosts, a project's trash may now hold only as much again as its quota of
    instances, cores and RAM. Past that its oldest servers are offloaded to
    Glance, and where none can be, its creates get a 403. Give conductors and
    computes ``[lifecycle_auth]``, and upgrade the computes soon after the API:
    an earlier release offloads nothing from the trash.
fixes:
  - |
    An offloading stop refuses a server that was deleted or reset while in
    rescue. Its snapshot could have been of the rescue disk.

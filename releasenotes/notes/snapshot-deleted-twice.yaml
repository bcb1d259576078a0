---
fixes:
  - |
    A host and a conductor could delete the snapshot of a started server at the
    same moment. In Ceph that could leave its name in Glance's pool with no
    image, on which ``rbd ls --long`` fails.
  - |
    On Ceph, a host that died at the end of an offload's snapshot left an image
    that Glance never listed. The server's next offload or its purge removes it.

---
features:
  - |
    ``openstack server transfer``, and the ``transfer`` action in microversion
    1.6, give servers to another user or project, whether or not the old owner
    exists. Volumes, addresses, quota, server groups, schedules and the images
    behind offloads and rebuilds follow. ``--dry-run`` lists what would change
    and what cannot move.
upgrade:
  - |
    Transfers add three tables to the API database. A server on a host can go
    to another project only once that host has this release.
security:
  - |
    To move a volume, the user of ``[lifecycle_auth]`` grants itself
    ``[lifecycle] transfer_role`` in the new project for the length of the
    call. Keystone's audit log shows the grant and its removal.

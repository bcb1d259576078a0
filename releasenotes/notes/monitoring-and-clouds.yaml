---
features:
  - |
    Microversion 1.2 adds ``GET /os-lifecycle/metrics``, in Prometheus's text
    format, for administrators and the role ``lifecycle_monitor``.
    ``openstack lifecycle metrics`` prints it, and ``etc/prometheus`` has alert
    rules.
  - |
    ``nova-lifecycle sandbox up`` takes ``--cells N``, and with ``--full`` also
    ``--ceph`` and ``--galera``.
upgrade:
  - |
    Run ``nova-lifecycle db sync``, which adds the table ``lifecycle_readings``.
  - |
    While ``enabled_plugins`` names ``lifecycle``, Nova's services refuse to
    start if the patches are missing or outdated. Run
    ``nova-lifecycle patch apply`` before the restart.
fixes:
  - |
    On Ceph, a snapshot that a host's death cut short no longer keeps an offload
    or a purge from removing the server's disk.
  - |
    On native threads, nova-compute could hang for good on its connection to
    libvirt after an outage of RabbitMQ, while still reporting that it was up.
    The series mends this fault of stock Nova.
  - |
    When a purged server's host is forced down or removed, a living host removes
    its disks from shared storage. If none can, the ``purged`` notification and
    the action log say that they may remain.
  - |
    After ``keystone-manage mapping_purge``, LDAP users are not taken for
    deleted.

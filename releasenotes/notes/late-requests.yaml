---
critical:
  - |
    A host that came back after an evacuation ran the requests in its queue
    for servers that had left. A late ``shelveOffload`` destroyed the shared
    disk, and a late ``resume`` or ``revertResize`` ran the guest twice. Every
    request that names a server is now checked against the database first.
  - |
    An unshelve or start could boot an old copy of the disk that an earlier
    move had left on the host. That copy is now removed first.
upgrade:
  - |
    The series has new seams: run ``nova-lifecycle patch apply`` after you
    upgrade the package, and then restart the services.
fixes:
  - |
    An evacuated server keeps its task until it names its new host. A request in
    that last moment used to go to the dead host, and a DELETE left the guest
    running.
  - |
    A resize or cold migration whose server was reset no longer holds room on
    two hosts for good.
  - |
    An offload or an evacuation that was cut short while it let go of a volume
    no longer leaves a second attachment, or the id of a deleted one.
  - |
    A purge waits for Placement, where it used to leave the allocation.
  - |
    A host takes back the ports and volumes of a server whose evacuation
    failed.
  - |
    A resize whose revert was lost is finished once the old host is up.
features:
  - |
    ``tools/simulate`` runs a cloud under seeded faults, and checks the promise
    after each step.

---
critical:
  - |
    A host that came back after an evacuation ran the requests in its queue
    for servers that had left. A late ``shelveOffload`` destroyed the shared
    disk, and a late ``resume`` or ``revertResize`` ran the guest twice. Every
    request that names a server is now checked against the database first.
upgrade:
  - |
    The series has new seams: run ``nova-lifecycle patch apply`` after you
    upgrade the package, and then restart the services.
fixes:
  - |
    A resize or cold migration whose server was reset no longer holds room on
    two hosts for good.
  - |
    An offload or an evacuation that was cut short while it let go of a volume
    no longer leaves a second attachment, or the id of a deleted one.
features:
  - |
    ``tools/simulate`` runs a cloud under seeded faults, and checks the promise
    after each step.

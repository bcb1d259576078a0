---
features:
  - |
    The package includes a Horizon plugin, ``nova_lifecycle_dashboard``. It adds
    Project, Compute, Trash. On the Instances pages, Delete says until when it
    can be undone, Shut Off offers the stop modes, an offloaded server has
    Start, and protection, undo of a rebuild, schedules, recovery and the audit
    trail are at hand.
  - |
    From version 1.7 of the API, ``GET /os-lifecycle/servers/{id}`` has
    ``stop_outlook``: what a stop in the mode ``auto`` would do, and what stands
    in the way of an offload.

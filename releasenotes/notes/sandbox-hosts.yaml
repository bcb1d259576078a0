---
features:
  - |
    ``sandbox up --fencing`` gives each host an emulated BMC, for Redfish and
    IPMI, and ``--horizon`` runs the dashboard. ``fail-host`` takes
    ``--unfenced``, ``--service-only``, ``--partition`` and ``--with-bmc``.
  - |
    The full sandbox migrates real guests, live and cold, and has volume
    snapshots, backups and trunks. ``tools/fault-run`` drains a host, and takes
    ``--fencing``.
upgrade:
  - |
    The DevStack plugin installs the fence agents beside the conductors, and
    adds the dashboard to Horizon. ``NOVA_LIFECYCLE_FENCE_AGENTS=False`` and
    ``NOVA_LIFECYCLE_DASHBOARD=False`` leave them out.
  - |
    The Kolla files add the fence agents to the conductor's image, and build and
    deploy a Horizon image with the dashboard. To keep your own Horizon image,
    remove ``horizon_image_full`` from ``globals.yml``.

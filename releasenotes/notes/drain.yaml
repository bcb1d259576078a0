---
features:
  - |
    ``openstack host drain create HOST`` disables a live host and moves every
    server off it, those in the trash too, so that its service can be deleted.
    Nothing is rebooted unless ``--allow-reboot`` is given. ``openstack host
    drain undo`` moves the servers back. Drains need version 1.5 of the API.
  - |
    The tables of evacuations and drains have a row for each server, with its
    project and priority, and mark those in the trash. From version 1.5 each
    server of an evacuation has ``trashed``. The JSON and YAML output of the
    commands keeps its form.
upgrade:
  - |
    A drain uses only compute hosts that run this release of the plugin.

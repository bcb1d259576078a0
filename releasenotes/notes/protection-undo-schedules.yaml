---
features:
  - |
    A server can be protected from everything that would destroy its data:
    ``openstack server protect``, or ``lifecycle:protected=true`` at creation.
  - |
    With ``[lifecycle] rebuild_retention``, a rebuild keeps the old root disk,
    and ``openstack server rebuild undo`` brings it back.
  - |
    ``openstack server schedule`` stops and starts a server at set times.
  - |
    An offloaded server takes metadata, tags, images, backups, ports, a resize,
    a rebuild, a hard reboot and a repeated stop. ``openstack server start``
    takes ``--wait``, and a flavor ``lifecycle:idle_offload_after``.
upgrade:
  - |
    Run ``nova-lifecycle patch apply`` and ``nova-lifecycle db sync``. The
    package now needs ``cronsim``. The API and the client have version 1.4.
  - |
    A server whose ``disable_terminate`` column is set counts as protected. Its
    DELETE is now a 409, where it was a 204 that did nothing.
fixes:
  - |
    A host that dies while it frees or spawns an offloaded server no longer
    holds that server once it is forced down.
  - |
    A suspend or resume that is cut short no longer keeps its task state.
  - |
    An evacuation whose last records could not be written now counts as done,
    so its old host removes its guest.

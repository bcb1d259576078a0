---
features:
  - |
    An owner chooses a server's ``recovery`` with ``openstack server recovery
    set``: ``restart``, ``stopped`` or ``manual``. The server's action log says
    that its host failed, why it waits, and when it was back. The setting needs
    version 1.5 of the API.
upgrade:
  - |
    Upgrade the conductors before the API nodes. An older conductor moves a
    ``manual`` server like any other.

---
features:
  - |
    The ``openstack`` client gains ``server trash list``, ``show``,
    ``restore``, ``purge``, ``set`` and ``usage``, and ``server trash retention
    list``, ``show``, ``set`` and ``unset``.

---
features:
  - |
    ``nova-lifecycle sandbox up DIR`` runs Keystone, Glance, Placement, Neutron
    and Nova in a directory, without root. With ``--full`` it adds MariaDB,
    RabbitMQ, Cinder and guests under libvirt. ``fail-host`` and
    ``recover-host`` kill and revive a compute host.

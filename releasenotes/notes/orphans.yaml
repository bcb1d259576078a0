---
features:
  - |
    ``openstack server orphan scan`` finds servers whose Keystone user or
    project was deleted, and ``show`` lists what else the owner left. An
    administrator can ``reassign`` such a server, or ``quarantine`` and
    ``approve`` it, after which it goes to the trash. ``release`` undoes both.
    Periodic scans and automatic quarantine are off by default. It needs
    credentials with the admin role in ``[lifecycle_auth]``.
upgrade:
  - |
    With ``[lifecycle_auth]`` set, conductors listen for Keystone's
    notifications on a queue named ``nova-lifecycle``. Set ``[lifecycle]
    orphan_keystone_topics`` to nothing to turn that off.

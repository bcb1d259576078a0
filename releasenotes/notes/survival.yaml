---
features:
  - |
    ``openstack host survival`` and ``GET /os-lifecycle/survival`` (microversion
    1.5) play the loss of each host, and name the servers that might not come
    back and why. The result is also a metric and an alert.
upgrade:
  - |
    The survival check runs in ``nova-scheduler``, every five minutes, and asks
    each compute about its storage. Hosts read as ``unknown`` until both have
    this release. ``[lifecycle] survival_interval = 0`` turns off the periodic
    check.
fixes:
  - |
    An evacuation no longer keeps an affinity group waiting when the 25 hosts
    that the scheduler likes best are too full for it, and another is not.
other:
  - |
    An evacuation job moves each port with one write to Neutron, and no longer
    sets ``migrating_to`` in its binding profile first. Nova's own evacuate is
    unchanged.

---
features:
  - |
    With ``[lifecycle] fence_automatic``, the conductors fence a compute host
    that has died or is cut off, through ClusterLabs' fence agents, and mark it
    forced down once its power reads off. They leave alone a host on which only
    ``nova-compute`` has failed, a drained host, and many hosts that fall silent
    at once. ``[lifecycle] fence_devices_file`` lists the devices.
  - |
    ``openstack host health list`` shows each host's state and the reason for
    it, and ``openstack host fence`` fences one on request. Both need
    microversion 1.5.
  - |
    ``nova-lifecycle check`` names each mistake in the file of fence devices by
    its line. With ``--try-fence-devices`` it also reads each device's power.
upgrade:
  - |
    Upgrade the compute hosts before you turn on ``fence_automatic``. They are
    the witnesses, and one with an earlier plugin does not take part.

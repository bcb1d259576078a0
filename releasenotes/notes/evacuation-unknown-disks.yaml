---
critical:
  - |
    With ``accept_disk_loss``, an evacuation job could rebuild a shared disk
    blank if the only host that could see it was silent, down or met an error.
    A disk now counts as local only when every host of the cell that is not
    forced down has said so. Until then the server waits, and its reason names
    the hosts.
upgrade:
  - |
    A job does not take an older compute's word that it cannot see a disk, and
    does not send it a server with an encrypted volume. Servers with local
    disks wait until all the computes of their cell run this release.
  - |
    A job brings a server with an encrypted volume over stopped, for its owner
    to start. It no longer needs the volume's key.
fixes:
  - |
    A job does not boot a server from an old copy of its disks, which a host
    failed to remove after an earlier evacuation or resize.
  - |
    The destination of an evacuation refuses to make a blank disk in place of
    one that was to be kept, on RBD and in an empty instance folder too.
  - |
    Hosts are asked about disks in batches, at one RADOS connection a batch, so
    they answer in time for a dead host with hundreds of servers.
  - |
    A guest that is removed because its evacuation was called off is
    disconnected from its volumes.
  - |
    A job reports a server that moved and was then offloaded as ``moved``.
  - |
    A job ignores a hint whose subject is gone, and names the zone, group or
    hint that keeps a server waiting. An affinity group moves even if one
    member has a ``same_host`` hint for another.
  - |
    A waiting job asks the scheduler once a poll for like members of a soft or
    anti-affinity group, not once for each.

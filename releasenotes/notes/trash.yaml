---
features:
  - |
    DELETE moves a server to a trash from which its project can restore it,
    whatever state the server or its host is in. Administrators set a retention
    and a cap for each project, and a hold or a purge time for each server.
upgrade:
  - |
    The trash is on when ``[DEFAULT] reclaim_instance_interval`` is above 0.
    A trashed server keeps its ports and volumes, so scripts that delete those
    next must purge it first.
  - |
    A purge needs credentials in ``[cinder]`` to release volumes, and in
    ``[lifecycle_auth]`` to delete shelve snapshots. It waits until it has them.
fixes:
  - |
    In the last moment of a purge, when only the server's record is left, a
    ``forceDelete`` answers 404, not a 409 that speaks of a restore. A DELETE
    then is final, and no longer puts a server with no disks in the trash.

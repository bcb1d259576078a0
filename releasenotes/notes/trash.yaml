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

---
features:
  - |
    With ``[lifecycle] trash_attachments = release``, for the cloud or in a
    project's rule, a deleted server gives up its ports, volumes and place in a
    server group as in a stock delete. A restore takes back what is still free.
  - |
    Under ``keep``, an owner can detach a port from a trashed server, and Nova's
    refusals name the trashed server that causes them.
  - |
    Microversion 1.3 lets a restore leave a server stopped or rename it, filters
    the trash by the time and the user of the delete, and lets members read
    their retention and move a deadline within it.
upgrade:
  - |
    Run ``nova-lifecycle db sync`` and ``nova-lifecycle patch apply`` before the
    services restart. Choose ``release`` only once all of them are upgraded: an
    older API would restore a server without its attachments.
fixes:
  - |
    A purge that was tried again could unbind a user's port that another server
    had taken in between.

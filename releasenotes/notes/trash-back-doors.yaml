---
upgrade:
  - |
    Only an administrator's lock keeps a server in the trash past its deadline.
    A server that an owner's lock is keeping gets one more retention, a warning
    in the conductor's log, and a ``lifecycle.trash.purge_pending``
    notification. Nova recorded an administrator's lock from within the
    server's project as the owner's: lock such a server again, or hold it.
  - |
    ``os-resetState`` answers 409 for a trashed server. Servers that it, or a
    failed task, took out of the trash earlier stay out, lose their deadline,
    and count against quota again.
  - |
    Purging a server with accelerators needs credentials in
    ``[lifecycle_auth]`` that Cyborg accepts.
fixes:
  - |
    Nova's ``evacuate`` answers 409 for a server whose host died before it had
    carried out a DELETE. It used to bring the server back.
  - |
    A task that DELETE interrupted no longer takes the server out of the trash
    when it fails or ends. A task that nobody runs any more stops blocking
    DELETE after an hour, or twelve if it had begun.
  - |
    DELETE of a server in ``VERIFY_RESIZE`` no longer answers 500 when it meets
    another DELETE, a ``confirmResize`` or a hung source host.
  - |
    A purge ends when Cinder will not delete a volume, and names that volume in
    its notification and the action log. It releases accelerators.
  - |
    Restores keep to the server quotas when they race, and to the quota of
    server group members. The conductor mends a wrong ``queued_for_delete``.

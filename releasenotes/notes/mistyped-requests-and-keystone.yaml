---
critical:
  - |
    ``forceDelete`` with a misspelt ``lifecycle:only_trashed`` destroyed a live
    server, and ``POST /os-lifecycle/evacuations?dry_run=true`` ran a real job.
    Unknown query parameters under ``/os-lifecycle``, and misspelt, misplaced
    or wrongly typed ``lifecycle:`` options on Nova's calls, are now a 400.
fixes:
  - |
    A conductor starts and stops while the bus of Keystone's notifications is
    unreachable.
  - |
    A project that federated users can enter through a group counts as
    reachable, so policy does not quarantine its servers, and a server can be
    reassigned to such a user.
  - |
    ``[lifecycle_auth] auth_section`` works in the services, in discovery and
    in ``nova-lifecycle check``.
upgrade:
  - |
    Every numeric option has an upper bound, near the point where it would
    overflow. ``nova-lifecycle check`` names a value that is past it, and a
    ``reclaim_instance_interval`` that is too large.
  - |
    Conductors also listen on the topic ``nova_lifecycle``. If Keystone sends
    notifications for them alone, set ``[oslo_messaging_notifications] topics =
    nova_lifecycle`` in keystone.conf once they are upgraded. Nobody reads the
    queue ``notifications.info`` in such a cloud: if no other service sends to
    it, delete it.
  - |
    In a federated cloud, scan again, and look in ``openstack server orphan
    list --status quarantined`` for servers that are now shown as reachable.
    They stay in quarantine until you release them.

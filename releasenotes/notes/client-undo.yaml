---
features:
  - |
    ``openstack server trash list``, ``restore`` and ``purge`` select servers
    by ``--since``, ``--before``, ``--deleted-by``, ``--name PATTERN``,
    ``--project`` and ``--host``. ``restore`` and ``purge`` ask before they act
    on a selection, and take ``--dry-run`` and ``--yes``.
  - |
    ``openstack server trash restore`` takes ``--stopped`` and, for one server,
    ``--name``. It warns of a live namesake, and says what did not come back.
    ``show`` says beforehand what would.
  - |
    ``openstack server delete`` says on standard error until when the delete
    can be undone.
  - |
    The client gains ``server trash detach``, ``lifecycle event list``, and
    ``--attachments`` for ``server trash retention set`` and ``unset``. Members
    can use ``server trash retention show``, and move a purge time with
    ``server trash set``.
  - |
    The client's lists have names beside project and user IDs. ``-f value`` and
    ``-f csv`` have them only when ``-c`` asks.
upgrade:
  - |
    ``--os-lifecycle-api-version`` is now the highest version that the client
    may use, and defaults to 1.3. An older cloud is spoken to at its own
    highest version.
  - |
    ``openstack server trash list --name`` reads ``*``, ``?`` and ``[...]`` as
    a shell pattern. A server with exactly that name still matches.

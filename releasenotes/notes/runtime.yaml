---
features:
  - |
    Version 1.1 of the plugin's API adds a permanent ``error_code`` to each
    refusal.
upgrade:
  - |
    The package has a folder for each feature, and the sandbox's code is in
    ``nova_lifecycle_sandbox``. Routes, commands, options, policies, entry
    points, events, RPC methods, tables, metadata keys and
    ``nova_lifecycle.testing`` keep their names. There is no migration, and old
    and new conductors can run together.
  - |
    The cap on a project's trash now holds back its approved orphans too.
fixes:
  - |
    Each sweep runs in one conductor process of the cloud, so a
    ``purge_pending`` warning is sent once.
  - |
    A conductor that hangs loses its lease, and keeps it through a database
    error.
  - |
    A waiting evacuation asks the scheduler once for a soft-affinity group, not
    once for each member.

---
groups:
  - name: nova-lifecycle
    rules:
      - alert: NovaLifecycleReadingStale
        expr: >-
          time() - nova_lifecycle_reading_timestamp_seconds > 600 or
          absent(nova_lifecycle_reading_timestamp_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            No fresh metrics, so no other alert can be trusted. Check the
            conductors and the job that fetches them.
      - alert: NovaLifecycleCellDown
        expr: nova_lifecycle_cell_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The database of cell {{ $labels.cell }} does not answer.
      - alert: NovaLifecycleWorkerLate
        expr: >-
          scalar(max(nova_lifecycle_reading_timestamp_seconds)) -
          nova_lifecycle_worker_last_pass_timestamp_seconds > on (instance,
          worker) group_left 3 * nova_lifecycle_worker_interval_seconds + 600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.worker }} has finished no pass for a long time. Read the
            log of {{ or $labels.host "the conductors" }}.
      - alert: NovaLifecycleHostDownWithServers
        expr: nova_lifecycle_down_host_servers > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.host }} is down with {{ $value }} servers. Fence it, and
            evacuate it.
      - alert: NovaLifecycleBrakeOn
        expr: nova_lifecycle_evacuation_brake_held_hosts > 0
        labels: {severity: critical}
        annotations:
          summary: So many hosts are down that none is evacuated automatically.
      - alert: NovaLifecycleServersWaiting
        expr: nova_lifecycle_evacuation_servers{status="waiting"} > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $value }} servers of a dead host are waiting. The job says for
            what.
      - alert: NovaLifecycleHostNotSurvivable
        expr: sum without (verdict) (nova_lifecycle_hosts_not_survivable) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            Cell {{ $labels.cell }} is not sure to survive the loss of
            {{ $value }} of its hosts. "openstack host survival" says why.
      - alert: NovaLifecyclePurgesOverdue
        expr: nova_lifecycle_trash_overdue_purges > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} servers in cell {{ $labels.cell }} are past their
            deadline.
      - alert: NovaLifecyclePurgesFailing
        expr: nova_lifecycle_trash_failing_purges > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} purges in cell {{ $labels.cell }} keep failing. Their
            purge_error says why.
      - alert: NovaLifecycleOffloadsStuck
        expr: nova_lifecycle_stuck_offloads > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} offloads or starts in cell {{ $labels.cell }} are
            stuck.
      - alert: NovaLifecycleOrphansUnreviewed
        expr: nova_lifecycle_orphan_findings{status="found"} > 0
        for: 1d
        labels: {severity: info}
        annotations:
          summary: >-
            {{ $value }} servers of deleted owners await a decision.
      - alert: NovaLifecycleOrphanScanFailing
        expr: nova_lifecycle_orphan_scan_failing == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The last scan for deleted owners failed. Its error says why.
      - alert: NovaLifecycleFenceFailed
        expr: nova_lifecycle_host_suspect{cause=~"fence_failed|no_device"} > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            {{ $labels.host }} is silent and cannot be fenced. See "openstack
            host health list".
      - alert: NovaLifecycleHostSuspect
        expr: >-
          max without (cause) (nova_lifecycle_host_suspect{
          cause!~"drained|fence_failed|no_device"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.host }} is silent, and has not been fenced. "openstack
            host health list" says why.
      - alert: NovaLifecycleTransfersStuck
        expr: nova_lifecycle_transfers_overdue > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} transfers cannot end. Their message says why.
      - alert: NovaLifecycleProjectPurgeStalled
        expr: nova_lifecycle_orphan_projects_stalled > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The work on a deleted project is stuck. Its note says why.

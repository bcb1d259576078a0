---
# promtool test rules etc/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 5m
tests:
  # Well for an hour; then everything is wrong, but the readings go on.
  - interval: 5m
    input_series:
      - {series: nova_lifecycle_reading_timestamp_seconds, values: 0+300x320}
      - {series: 'nova_lifecycle_cell_up{cell="a"}', values: 1+0x12 0+0x308}
      - series: nova_lifecycle_worker_interval_seconds{worker="w"}
        values: 60+0x320
      - series: nova_lifecycle_worker_last_pass_timestamp_seconds{worker="w",host="h"}
        values: 0+300x12 3600+0x308
      - series: nova_lifecycle_down_host_servers{host="h"}
        values: &wrong 0+0x12 1+0x308
      - {series: nova_lifecycle_evacuation_brake_held_hosts, values: *wrong}
      - series: nova_lifecycle_evacuation_servers{status="waiting"}
        values: *wrong
      - series: nova_lifecycle_evacuation_servers{status="moving"}
        values: 1+0x320
      - series: nova_lifecycle_hosts_not_survivable{cell="a",verdict="at_risk"}
        values: *wrong
      - series: nova_lifecycle_hosts_not_survivable{cell="a",verdict="unknown"}
        values: *wrong
      - {series: nova_lifecycle_trash_overdue_purges, values: *wrong}
      - {series: nova_lifecycle_trash_failing_purges, values: *wrong}
      - {series: nova_lifecycle_stuck_offloads, values: *wrong}
      - {series: 'nova_lifecycle_orphan_findings{status="found"}', values: *wrong}
      - {series: nova_lifecycle_orphan_scan_failing, values: *wrong}
      - series: nova_lifecycle_host_suspect{host="h",cause="fence_failed"}
        values: *wrong
      - series: nova_lifecycle_host_suspect{host="i",cause="host_answers"}
        values: *wrong
      - series: nova_lifecycle_transfers_overdue
        values: *wrong
      - series: nova_lifecycle_orphan_projects_stalled
        values: *wrong
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1h, exp_samples: []}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="NovaLifecycleBrakeOn"}', value: 1}
          - {labels: '{alertname="NovaLifecycleFenceFailed"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 26h
        exp_samples:
          - {labels: '{alertname="NovaLifecycleCellDown"}', value: 1}
          - {labels: '{alertname="NovaLifecycleWorkerLate"}', value: 1}
          - {labels: '{alertname="NovaLifecycleHostDownWithServers"}', value: 1}
          - {labels: '{alertname="NovaLifecycleBrakeOn"}', value: 1}
          - {labels: '{alertname="NovaLifecycleServersWaiting"}', value: 1}
          - {labels: '{alertname="NovaLifecycleHostNotSurvivable"}', value: 1}
          - {labels: '{alertname="NovaLifecyclePurgesOverdue"}', value: 1}
          - {labels: '{alertname="NovaLifecyclePurgesFailing"}', value: 1}
          - {labels: '{alertname="NovaLifecycleOffloadsStuck"}', value: 1}
          - {labels: '{alertname="NovaLifecycleOrphansUnreviewed"}', value: 1}
          - {labels: '{alertname="NovaLifecycleOrphanScanFailing"}', value: 1}
          - {labels: '{alertname="NovaLifecycleFenceFailed"}', value: 1}
          - {labels: '{alertname="NovaLifecycleHostSuspect"}', value: 1}
          - {labels: '{alertname="NovaLifecycleTransfersStuck"}', value: 1}
          - {labels: '{alertname="NovaLifecycleProjectPurgeStalled"}', value: 1}
    alert_rule_test:
      - alertname: NovaLifecycleHostNotSurvivable
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning, cell: a}
            exp_annotations:
              summary: >-
                Cell a is not sure to survive the loss of 2 of its hosts.
                "openstack host survival" says why.
      - alertname: NovaLifecycleWorkerLate
        eval_time: 2h
        exp_alerts:
          - exp_labels: {severity: warning, worker: w, host: h}
            exp_annotations:
              summary: w has finished no pass for a long time. Read the log of h.

  # The readings stop, and then the series goes.
  - interval: 5m
    input_series:
      - {series: nova_lifecycle_reading_timestamp_seconds, values: 0+0x6 stale}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 10m, exp_samples: []}
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: &stale
          - {labels: '{alertname="NovaLifecycleReadingStale"}', value: 1}
      - {expr: *firing, eval_time: 1h, exp_samples: *stale}

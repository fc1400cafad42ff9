# For `promtool test rules`: exactly which alerts fire after 20 minutes.
rule_files: [../../deploy/helm/remit/files/alerts.yaml]
tests:
  - name: a healthy bus
    interval: 1m
    input_series:
      - { series: 'up{job="remit",instance="a"}', values: 1x30 }
      - { series: 'remit_leader{job="remit",service="gateway"}', values: 1x30 }
      - { series: 'remit_leader{job="remit",service="policy"}', values: 1x30 }
      - { series: 'remit_leader{job="remit",service="router"}', values: 1x30 }
      - { series: 'remit_leader{job="remit",service="contracts"}', values: 1x30 }
      - { series: 'remit_leader{job="remit",service="audit"}', values: 1x30 }
      - { series: 'remit_leader{job="remit",service="policy",instance="follower"}', values: 0x30 }
      - { series: 'remit_requests_total{job="remit",code="OK"}', values: 0+600x30 }
      - { series: 'remit_requests_total{job="remit",code="RATE_LIMITED"}', values: 0+600x30 }
      - { series: 'remit_requests_total{job="remit",code="UNAVAILABLE"}', values: 0+6x30 }
      - { series: 'remit_log_bytes{job="remit"}', values: 69x30 }
      - { series: 'remit_log_limit_bytes{job="remit"}', values: 100x30 }
      - { series: 'remit_redis_up{job="remit"}', values: 1x18 0 1x10 }
      - { series: 'remit_history_up{job="remit"}', values: 1x18 0 1x10 }
      - { series: 'remit_dead_letters{job="remit"}', values: 0x30 }
      - { series: 'remit_log_lag_messages{job="remit"}', values: 3x30 }
      - { series: 'remit_projection_lag_messages{job="remit"}', values: 3x30 }
      - { series: 'remit_oldest_unacked_seconds{job="remit"}', values: 60x30 }
      - { series: 'remit_oldest_escalation_seconds{job="remit"}', values: 600x30 }
      - { series: 'remit_nats_replicas{job="remit"}', values: 3x30 }
      - { series: 'remit_nats_replicas_current{job="remit"}', values: 3x17 2 2 3x10 }
      - { series: 'remit_failures_total{job="remit",failure="a copy of the log is damaged"}', values: 0x30 }
      - { series: 'remit_failures_total{job="remit",failure="a commit failed"}', values: 0x17 5x12 }
      - { series: 'remit_redis_memory_bytes{job="remit"}', values: 95x30 }
      - { series: 'remit_redis_memory_limit_bytes{job="remit"}', values: 0x30 }
      - { series: 'remit_longest_task_silence_seconds{job="remit"}', values: 600x30 }
      - { series: 'remit_oldest_approval_seconds{job="remit"}', values: 600x30 }
      - { series: 'remit_commit_duration_seconds_bucket{job="remit",le="0.1"}', values: 0+60x30 }
      - { series: 'remit_commit_duration_seconds_bucket{job="remit",le="+Inf"}', values: 0+60x30 }
      - { series: 'remit_refusals_total{job="remit",code="RATE_LIMITED"}', values: 0+600x30 }
      - { series: 'remit_audit_checkpoint_lag_records{job="remit"}', values: 9x30 }
      - { series: 'remit_audit_copy_lag_records{job="remit"}', values: 9x30 }
      - { series: 'remit_audit_checkpointed_records{job="remit"}', values: 0+100x30 }
      - { series: 'remit_audit_copied_records{job="remit"}', values: 0+100x30 }
    promql_expr_test:
      - expr: count by (alertname, service) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: []
  - name: a sick bus
    interval: 1m
    input_series:
      - { series: 'up{job="remit",instance="a"}', values: 1x30 }
      - { series: 'remit_leader{job="remit",service="gateway"}', values: 1x30 }
      - { series: 'remit_leader{job="remit",service="policy"}', values: 1x30 }
      - { series: 'remit_leader{job="remit",service="router"}', values: 1x30 }
      - { series: 'remit_leader{job="remit",service="contracts"}', values: 1x30 }
      - { series: 'remit_leader{job="remit",service="audit"}', values: 0x30 }
      - { series: 'up{job="remit",instance="b"}', values: 0x30 }
      - {
          series: 'remit_leader{job="remit",service="policy",instance="b"}',
          values: 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1 0 1,
        }
      - { series: 'remit_requests_total{job="remit",code="OK"}', values: 0+600x30 }
      - { series: 'remit_requests_total{job="remit",code="UNAVAILABLE"}', values: 0+60x30 }
      - { series: 'remit_log_bytes{job="remit"}', values: 90x30 }
      - { series: 'remit_log_limit_bytes{job="remit"}', values: 100x30 }
      - { series: 'remit_redis_up{job="remit"}', values: 0x30 }
      - { series: 'remit_history_up{job="remit"}', values: 0x30 }
      - { series: 'remit_dead_letters{job="remit"}', values: 1x30 }
      - { series: 'remit_log_lag_messages{job="remit"}', values: 2000x30 }
      - { series: 'remit_projection_lag_messages{job="remit"}', values: 2000x30 }
      - { series: 'remit_oldest_unacked_seconds{job="remit"}', values: 4000x30 }
      - { series: 'remit_oldest_escalation_seconds{job="remit"}', values: 15000x30 }
      - { series: 'remit_nats_replicas{job="remit"}', values: 3x30 }
      - { series: 'remit_nats_replicas_current{job="remit"}', values: 2x30 }
      - {
          series: 'remit_failures_total{job="remit",failure="a copy of the log is damaged"}',
          values: 0x9 1x20,
        }
      - { series: 'remit_failures_total{job="remit",failure="a commit failed"}', values: 0+60x30 }
      - { series: 'remit_redis_memory_bytes{job="remit"}', values: 95x30 }
      - { series: 'remit_redis_memory_limit_bytes{job="remit"}', values: 100x30 }
      - { series: 'remit_longest_task_silence_seconds{job="remit"}', values: 8000x30 }
      - { series: 'remit_oldest_approval_seconds{job="remit"}', values: 15000x30 }
      - { series: 'remit_commit_duration_seconds_bucket{job="remit",le="0.5"}', values: 0x30 }
      - { series: 'remit_commit_duration_seconds_bucket{job="remit",le="1"}', values: 0+60x30 }
      - { series: 'remit_commit_duration_seconds_bucket{job="remit",le="+Inf"}', values: 0+60x30 }
      - { series: 'remit_refusals_total{job="remit",code="UNAUTHENTICATED"}', values: 0+120x30 }
      - { series: 'remit_audit_checkpoint_lag_records{job="remit"}', values: 9x30 }
      - { series: 'remit_audit_copy_lag_records{job="remit"}', values: 9x30 }
      - { series: 'remit_audit_checkpointed_records{job="remit"}', values: 100x30 }
      - { series: 'remit_audit_copied_records{job="remit"}', values: 100x30 }
    promql_expr_test:
      - expr: count by (alertname, service) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="RemitCheckpointsStalled"}', value: 1 }
          - { labels: '{alertname="RemitAuditCopyStalled"}', value: 1 }
          - { labels: '{alertname="RemitReplicaDown"}', value: 1 }
          - { labels: '{alertname="RemitNoLeader",service="audit"}', value: 1 }
          - { labels: '{alertname="RemitLeaderChanging",service="policy"}', value: 1 }
          - { labels: '{alertname="RemitRequestsFailing"}', value: 1 }
          - { labels: '{alertname="RemitStorageFilling"}', value: 1 }
          - { labels: '{alertname="RemitStorageFull"}', value: 1 }
          - { labels: '{alertname="RemitCommitsSlow"}', value: 1 }
          - { labels: '{alertname="RemitReplicaBehind"}', value: 1 }
          - { labels: '{alertname="RemitRedisDown"}', value: 1 }
          - { labels: '{alertname="RemitHistoryDown"}', value: 1 }
          - { labels: '{alertname="RemitReadModelBehind"}', value: 1 }
          - { labels: '{alertname="RemitMailWaiting"}', value: 1 }
          - { labels: '{alertname="RemitDeadLetters"}', value: 1 }
          - { labels: '{alertname="RemitEscalationWaiting"}', value: 1 }
          - { labels: '{alertname="RemitNatsNodeLost"}', value: 1 }
          - { labels: '{alertname="RemitNatsCopyDamaged"}', value: 1 }
          - { labels: '{alertname="RemitCommitsFailing"}', value: 1 }
          - { labels: '{alertname="RemitRedisFilling"}', value: 1 }
          - { labels: '{alertname="RemitTaskStuck"}', value: 1 }
          - { labels: '{alertname="RemitApprovalWaiting"}', value: 1 }
          - { labels: '{alertname="RemitLoginsFailing"}', value: 1 }
  - name: a bus that is gone
    interval: 1m
    input_series:
      - { series: 'up{job="other"}', values: 1x30 }
    promql_expr_test:
      - expr: count by (alertname, service) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - { labels: '{alertname="RemitDown"}', value: 1 }
          - { labels: '{alertname="RemitNoLeader",service="gateway"}', value: 1 }
          - { labels: '{alertname="RemitNoLeader",service="policy"}', value: 1 }
          - { labels: '{alertname="RemitNoLeader",service="router"}', value: 1 }
          - { labels: '{alertname="RemitNoLeader",service="contracts"}', value: 1 }
          - { labels: '{alertname="RemitNoLeader",service="audit"}', value: 1 }

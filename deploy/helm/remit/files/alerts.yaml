# Prometheus rules. They expect Remit's five services to be scraped as one job.
groups:
  - name: remit
    rules:
      - alert: RemitDown
        expr: absent(up{job="remit"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No Remit service answers.
          runbook_url: docs/runbook.md#remitdown
      - alert: RemitReplicaDown
        expr: up{job="remit"} == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.instance }} does not answer.'
          runbook_url: docs/runbook.md#remitreplicadown
      - alert: RemitNoLeader
        # Each by name, so that a service whose replicas are all gone is missed too.
        expr: >-
          label_replace(absent(remit_leader{job="remit",service="gateway"} == 1), "service", "gateway", "", "")
          or label_replace(absent(remit_leader{job="remit",service="policy"} == 1), "service", "policy", "", "")
          or label_replace(absent(remit_leader{job="remit",service="router"} == 1), "service", "router", "", "")
          or label_replace(absent(remit_leader{job="remit",service="contracts"} == 1), "service", "contracts", "", "")
          or label_replace(absent(remit_leader{job="remit",service="audit"} == 1), "service", "audit", "", "")
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: 'No replica leads {{ $labels.service }}.'
          runbook_url: docs/runbook.md#remitnoleader
      - alert: RemitLeaderChanging
        expr: sum by (namespace, job, service) (changes(remit_leader{job="remit"}[15m])) > 10
        labels: { severity: warning }
        annotations:
          summary: 'The lead of {{ $labels.service }} keeps changing hands.'
          runbook_url: docs/runbook.md#remitleaderchanging
      - alert: RemitRequestsFailing
        expr: >-
          sum by (namespace, job) (rate(remit_requests_total{job="remit",code=~"UNAVAILABLE|INTERNAL|STORAGE_FULL"}[5m]))
          / sum by (namespace, job) (rate(remit_requests_total{job="remit"}[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ $value | humanizePercentage }} of requests fail through no fault of the caller.'
          runbook_url: docs/runbook.md#remitrequestsfailing
      - alert: RemitStorageFilling
        expr: max by (namespace, job) (remit_log_bytes{job="remit"} / remit_log_limit_bytes{job="remit"}) > 0.7
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'The log has used {{ $value | humanizePercentage }} of its storage.'
          runbook_url: docs/runbook.md#remitstoragefilling
      - alert: RemitStorageFull
        expr: max by (namespace, job) (remit_log_bytes{job="remit"} / remit_log_limit_bytes{job="remit"}) >= 0.9
        labels: { severity: critical }
        annotations:
          summary: The log is full, and new mail is refused.
          runbook_url: docs/runbook.md#remitstoragefull
      - alert: RemitCommitsSlow
        expr: >-
          histogram_quantile(0.99, sum by (namespace, job, service, le)
          (rate(remit_commit_duration_seconds_bucket{job="remit"}[5m]))) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'The slowest commits of {{ $labels.service }} take {{ $value | humanizeDuration }}.'
          runbook_url: docs/runbook.md#remitcommitsslow
      - alert: RemitReplicaBehind
        expr: remit_log_lag_messages{job="remit"} > 1000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'A replica of {{ $labels.service }} is {{ $value }} messages behind the log.'
          runbook_url: docs/runbook.md#remitreplicabehind
      - alert: RemitRedisDown
        expr: min by (namespace, job) (remit_redis_up{job="remit"}) == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: A service cannot reach Redis.
          runbook_url: docs/runbook.md#remitredisdown
      - alert: RemitHistoryDown
        expr: min by (namespace, job, service) (remit_history_up{job="remit"}) == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: 'A replica of {{ $labels.service }} cannot read its history database.'
          runbook_url: docs/runbook.md#remithistorydown
      - alert: RemitReadModelBehind
        expr: min by (namespace, job, service) (remit_projection_lag_messages{job="remit"}) > 1000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'The history database of {{ $labels.service }} is {{ $value }} messages behind the log.'
          runbook_url: docs/runbook.md#remitreadmodelbehind
      - alert: RemitCheckpointsStalled
        expr: >-
          min by (namespace, job) (remit_audit_checkpoint_lag_records{job="remit"}) > 0
          and max by (namespace, job) (changes(remit_audit_checkpointed_records{job="remit"}[5m])) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ $value }} audit records wait for a signed checkpoint.'
          runbook_url: docs/runbook.md#remitcheckpointsstalled
      - alert: RemitAuditCopyStalled
        expr: >-
          max by (namespace, job) (remit_audit_copy_lag_records{job="remit"}) > 0
          and max by (namespace, job) (changes(remit_audit_copied_records{job="remit"}[5m])) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} audit records have not reached the stream AUDIT.'
          runbook_url: docs/runbook.md#remitauditcopystalled
      - alert: RemitMailWaiting
        expr: max by (namespace, job) (remit_oldest_unacked_seconds{job="remit"}) > 3600
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'A message has waited {{ $value | humanizeDuration }} for its ack.'
          runbook_url: docs/runbook.md#remitmailwaiting
      - alert: RemitDeadLetters
        expr: max by (namespace, job) (remit_dead_letters{job="remit"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} messages were given up on.'
          runbook_url: docs/runbook.md#remitdeadletters
      - alert: RemitEscalationWaiting
        expr: max by (namespace, job) (remit_oldest_escalation_seconds{job="remit"}) > 4 * 3600
        labels: { severity: warning }
        annotations:
          summary: 'A question has waited {{ $value | humanizeDuration }} for a human.'
          runbook_url: docs/runbook.md#remitescalationwaiting
      - alert: RemitNatsNodeLost
        expr: max by (namespace, job) (remit_nats_replicas{job="remit"} - remit_nats_replicas_current{job="remit"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'The log lacks {{ $value }} of its copies.'
          runbook_url: docs/runbook.md#remitnatsnodelost
      - alert: RemitNatsCopyDamaged
        expr: max by (namespace, job) (increase(remit_failures_total{job="remit",failure="a copy of the log is damaged"}[1h])) > 0
        labels: { severity: critical }
        annotations:
          summary: 'A NATS node has lost a part of the log.'
          runbook_url: docs/runbook.md#remitnatscopydamaged
      - alert: RemitCommitsFailing
        expr: sum by (namespace, job) (rate(remit_failures_total{job="remit",failure="a commit failed"}[2m])) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'NATS is not storing commits.'
          runbook_url: docs/runbook.md#remitcommitsfailing
      - alert: RemitRedisFilling
        expr: max by (namespace, job) (remit_redis_memory_bytes{job="remit"} / (remit_redis_memory_limit_bytes{job="remit"} > 0)) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: 'Redis has used {{ $value | humanizePercentage }} of its maxmemory.'
          runbook_url: docs/runbook.md#remitredisfilling
      - alert: RemitTaskStuck
        expr: max by (namespace, job) (remit_longest_task_silence_seconds{job="remit"}) > 2 * 3600
        labels: { severity: warning }
        annotations:
          summary: 'A task at work has been silent for {{ $value | humanizeDuration }}.'
          runbook_url: docs/runbook.md#remittaskstuck
      - alert: RemitApprovalWaiting
        expr: max by (namespace, job) (remit_oldest_approval_seconds{job="remit"}) > 4 * 3600
        labels: { severity: warning }
        annotations:
          summary: 'An approval has waited {{ $value | humanizeDuration }} for a human.'
          runbook_url: docs/runbook.md#remitapprovalwaiting
      - alert: RemitLoginsFailing
        expr: sum by (namespace, job) (rate(remit_refusals_total{job="remit",code=~"UNAUTHENTICATED|BAD_SIGNATURE"}[5m])) > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Bad tokens or signatures keep coming.
          runbook_url: docs/runbook.md#remitloginsfailing

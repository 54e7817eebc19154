# The chart puts the labels of its own pods in place of RELEASE. Each alert has an entry in docs/operators/runbook.md.
groups:
  - name: slipway
    rules:
      - alert: SlipwayHasNoLeader
        expr: sum by (namespace, job) (slipway_leader{RELEASE}) == 0 or absent(slipway_leader{RELEASE})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Slipway controller leads, so no job starts.
      - alert: SlipwayCannotPoll
        expr: |
          sum by (namespace, job) (rate(buildkite_monitor_job_query_errors_total{RELEASE}[5m]))
          / sum by (namespace, job) (rate(buildkite_monitor_job_queries_total{RELEASE}[5m])) > 0.5
          or sum by (namespace, job) (slipway_leader{RELEASE}) > 0
          unless sum by (namespace, job) (buildkite_monitor_job_queries_total{RELEASE})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Slipway cannot poll Buildkite.
      - alert: SlipwayInstallationIsFaulty
        expr: sum by (namespace, job) (slipway_installation_faults{RELEASE}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Jobs stay in Buildkite for a fault of the installation.
      - alert: SlipwayAdmitsNothing
        expr: |
          sum by (namespace, job) (buildkite_limiter_work_queue_length{RELEASE}) > 0
          and sum by (namespace, job) (slipway_jobs_in_flight{RELEASE}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Jobs wait, and none is in flight.
      # A Prometheus that takes native histograms may drop the classic buckets, so both are asked.
      - alert: SlipwayStartsAreSlow
        expr: |
          histogram_quantile(0.5, sum by (namespace, job, phase) (rate(slipway_job_phase_seconds{RELEASE, phase!="waiting"}[15m]))) > 120
          or histogram_quantile(0.5, sum by (namespace, job, phase, le) (rate(slipway_job_phase_seconds_bucket{RELEASE, phase!="waiting"}[15m]))) > 120
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Half of the jobs spend over two minutes in {{ $labels.phase }}.
      - alert: SlipwayFailsJobs
        expr: |
          sum by (namespace, job, cause) (increase(slipway_job_failures_total{RELEASE,
            cause!~"InvalidStep|NotOffered|Forbidden|QuotaExceeded|CheckRejected|GangBroken"}[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: Slipway keeps failing jobs with {{ $labels.cause }}.
      - alert: SlipwayLosesRunningJobs
        expr: sum by (namespace, job, cause) (increase(slipway_job_interruptions_total{RELEASE}[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: Running jobs keep being cut short by {{ $labels.cause }}.

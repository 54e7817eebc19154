# For promtool test rules. In each case the alert is quiet, and then fires.
rule_files: [rules.json]
evaluation_interval: 1m
tests:
  - name: a failover, and then only standbys
    interval: 1m
    input_series:
      - series: 'slipway_leader{namespace="home", job="ci-slipway", pod="a"}'
        values: 1x5 0x40
      - series: 'slipway_leader{namespace="home", job="ci-slipway", pod="b"}'
        values: 0x7 1x10 0x25
    alert_rule_test:
      - {alertname: SlipwayHasNoLeader, eval_time: 15m}
      - alertname: SlipwayHasNoLeader
        eval_time: 30m
        exp_alerts:
          - exp_labels: {namespace: home, job: ci-slipway, severity: critical}
            exp_annotations: {summary: "No Slipway controller leads, so no job starts."}
  - name: the pods go, while another release leads
    interval: 1m
    input_series:
      - series: 'slipway_leader{namespace="home", job="ci-slipway"}'
        values: 1x10 stale
      - series: 'slipway_leader{namespace="home", job="other"}'
        values: 1x30
    alert_rule_test:
      - {alertname: SlipwayHasNoLeader, eval_time: 10m}
      - alertname: SlipwayHasNoLeader
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: home, job: ci-slipway, severity: critical}
            exp_annotations: {summary: "No Slipway controller leads, so no job starts."}
  - name: a few polls fail, and then all
    interval: 1m
    input_series:
      - series: 'buildkite_monitor_job_queries_total{namespace="home", job="ci-slipway"}'
        values: 0+60x40
      - series: 'buildkite_monitor_job_query_errors_total{namespace="home", job="ci-slipway"}'
        values: 0+6x20 180+60x19
    alert_rule_test:
      - {alertname: SlipwayCannotPoll, eval_time: 20m}
      - alertname: SlipwayCannotPoll
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: home, job: ci-slipway, severity: critical}
            exp_annotations: {summary: "Slipway cannot poll Buildkite."}
  - name: a leader that polls, and then one that never connects
    interval: 1m
    input_series:
      - series: 'slipway_leader{namespace="home", job="ci-slipway"}'
        values: 1x40
      - series: 'buildkite_monitor_job_queries_total{namespace="home", job="ci-slipway"}'
        values: 0+60x20 stale
    alert_rule_test:
      - {alertname: SlipwayCannotPoll, eval_time: 20m}
      - alertname: SlipwayCannotPoll
        eval_time: 30m
        exp_alerts:
          - exp_labels: {namespace: home, job: ci-slipway, severity: critical}
            exp_annotations: {summary: "Slipway cannot poll Buildkite."}
  - name: a busy cluster, and then a stuck one
    interval: 1m
    input_series:
      - series: 'buildkite_limiter_work_queue_length{namespace="home", job="ci-slipway"}'
        values: 9x60
      - series: 'slipway_jobs_in_flight{namespace="home", job="ci-slipway"}'
        values: 25x30 0x30
    alert_rule_test:
      - {alertname: SlipwayAdmitsNothing, eval_time: 30m}
      - alertname: SlipwayAdmitsNothing
        eval_time: 50m
        exp_alerts:
          - exp_labels: {namespace: home, job: ci-slipway, severity: warning}
            exp_annotations: {summary: "Jobs wait, and none is in flight."}
  - name: a long line, and then slow pulls
    interval: 1m
    input_series:
      - series: 'slipway_job_phase_seconds_bucket{namespace="home", job="ci-slipway", phase="waiting", le="60"}'
        values: 0x90
      - series: 'slipway_job_phase_seconds_bucket{namespace="home", job="ci-slipway", phase="waiting", le="600"}'
        values: 0+1x90
      - series: 'slipway_job_phase_seconds_bucket{namespace="home", job="ci-slipway", phase="waiting", le="+Inf"}'
        values: 0+1x90
      - series: 'slipway_job_phase_seconds_bucket{namespace="home", job="ci-slipway", phase="image-pull", le="60"}'
        values: 0+1x40 40x49
      - series: 'slipway_job_phase_seconds_bucket{namespace="home", job="ci-slipway", phase="image-pull", le="600"}'
        values: 0+1x90
      - series: 'slipway_job_phase_seconds_bucket{namespace="home", job="ci-slipway", phase="image-pull", le="+Inf"}'
        values: 0+1x90
    alert_rule_test:
      - {alertname: SlipwayStartsAreSlow, eval_time: 40m}
      - alertname: SlipwayStartsAreSlow
        eval_time: 80m
        exp_alerts:
          - exp_labels: {namespace: home, job: ci-slipway, severity: warning, phase: image-pull}
            exp_annotations: {summary: "Half of the jobs spend over two minutes in image-pull."}
  - name: mistakes in steps, and then the cluster's
    interval: 1m
    input_series:
      - series: 'slipway_job_failures_total{namespace="home", job="ci-slipway", cause="InvalidStep"}'
        values: 0+9x40
      - series: 'slipway_job_failures_total{namespace="home", job="ci-slipway", cause="PendingTimeout"}'
        values: 0x10 2x10 3+1x18
    alert_rule_test:
      - {alertname: SlipwayFailsJobs, eval_time: 20m}
      - alertname: SlipwayFailsJobs
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: home, job: ci-slipway, severity: warning, cause: PendingTimeout}
            exp_annotations: {summary: "Slipway keeps failing jobs with PendingTimeout."}
  - name: a node is lost, and then many
    interval: 1m
    input_series:
      - series: 'slipway_job_interruptions_total{namespace="home", job="ci-slipway", cause="NodeLost"}'
        values: 0x10 2x10 3+1x18
    alert_rule_test:
      - {alertname: SlipwayLosesRunningJobs, eval_time: 20m}
      - alertname: SlipwayLosesRunningJobs
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: home, job: ci-slipway, severity: warning, cause: NodeLost}
            exp_annotations: {summary: "Running jobs keep being cut short by NodeLost."}
  - name: a fault that passes, and then one that lasts
    interval: 1m
    input_series:
      - series: 'slipway_installation_faults{namespace="home", job="ci-slipway"}'
        values: 0x4 1x2 0x4 1x20
    alert_rule_test:
      - {alertname: SlipwayInstallationIsFaulty, eval_time: 7m}
      - alertname: SlipwayInstallationIsFaulty
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: home, job: ci-slipway, severity: critical}
            exp_annotations: {summary: "Jobs stay in Buildkite for a fault of the installation."}

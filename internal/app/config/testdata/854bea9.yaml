# Every key that release 854bea9 documented, none at its default. Never change this file.
agent-token-secret: ci-agent-token
agent-token: agent-token-1
agent-token-file: /etc/ci/agent
source: stacks
org: acme
buildkite-token: api-token-1
buildkite-token-file: /etc/ci/api
cluster-uuid: 11111111-2222-3333-4444-555555555555
graphql-endpoint: https://graphql.example/v1
http-timeout: 45s
namespace: ci-jobs
id: ci-east
queue: builds
tags: [os=linux, arch=arm64]
queues:
  - deploys
  - {name: gpu, tags: [card=a100, arch=amd64], max-in-flight: 8, default-resource-class-name: gpu}
poll-interval: 2s
pagination-page-size: 500
pagination-depth-limit: 4
graphql-results-limit: 200
max-in-flight: 100
work-queue-limit: 50000
job-creation-concurrency: 10
reservation-expiry-seconds: 900
job-prefix: ci-
job-ttl: 300000000000
job-active-deadline-seconds: 7200
default-termination-grace-period-seconds: 90
enable-completion-watcher: false
job-cancel-checker-poll-interval: 7s
pod-pending-timeout: 20m
image-pull-backoff-grace-period: 40s
empty-job-grace-period: 50s
image-pull-retry-period: 6m
max-attempts: 4
failure-log-lines: 30
exit-statuses: {Evicted: 75}
finish-on-termination: true
retry-on: [Evicted, Preempted, PodDeleted, NodeRejected, NodeLost, AgentFailed]
retry-limit: 3
shared-queue: true
shared-queue-give-back-after: 3m
shared-queue-fail-after: 25m
image: registry.example/agent:3.136.2
default-image-pull-policy: IfNotPresent
default-image-check-pull-policy: Always
always-copy-agent: true
agent-entrypoint: [/bin/entrypoint, --quiet]
expand-commands: true
prohibit-kubernetes-plugin: true
allow-pod-spec-patch-unsafe-command-modification: true
pod-spec-patch:
  serviceAccountName: ci-jobs
  containers:
    - name: checkout
      resources:
        requests: {memory: 256Mi}
  volumes:
    - {name: cache, emptyDir: {}}
workspace-volume: {name: work, emptyDir: {sizeLimit: 20Gi}}
workspaceVolume: {name: overruled, emptyDir: {}}
workspace-mount-sub-path-expr: $(POD_NAME)
additional-redacted-vars: ["*_PASSPHRASE"]
default-metadata:
  labels: {team: ci}
  annotations: {example.com/owner: platform}
agent-config:
  endpoint: https://agent.example/v3
  no-http2: true
  experiment: [one, two]
  shell: /bin/bash -ec
  no-color: true
  strict-single-hooks: true
  no-multipart-artifact-upload: true
  trace-context-encoding: json
  tracing-backend: opentelemetry
  tracing-service-name: ci
  tracing-propagate-traceparent: true
  disable-warnings-for: [submodules-disabled]
  debug-signing: true
  git-skip-fetch-existing-commits: true
  container-start-timeout: 8m
  no-pty: true
  no-command-eval: true
  no-local-hooks: true
  no-plugins: true
  plugin-validation: true
  hooks-path: /ci/hooks
  hooksVolume: {name: hooks, configMap: {name: agent-hooks, defaultMode: 0755}}
  plugins-path: /ci/plugins
  pluginsVolume: {name: plugins, emptyDir: {}}
  additional-hooks-paths: [/usr/share/hooks]
  additional-hooks:
    - {path: /ci/more-hooks, volume: {name: more-hooks, configMap: {name: more-hooks}}}
  signing-jwks-file: sign.json
  signing-jwks-key-id: ci
  signingJWKSVolume: {name: signing-keys, secret: {secretName: signing-keys}}
  verification-jwks-file: verify.json
  verificationJWKSVolume: {name: verification-keys, secret: {secretName: verification-keys}}
  verification-failure-behavior: warn
default-checkout-params:
  envFrom: [{secretRef: {name: git-ssh}}]
  extraVolumeMounts: [{name: cache, mountPath: /checkout-cache}]
  skip: true
  checkoutFlags: -f
  cleanFlags: -ffxd
  cloneFlags: --depth=1
  fetchFlags: --prune
  noSubmodules: true
  submoduleCloneConfig: [protocol.version=2]
  gitMirrors:
    path: /ci/mirrors
    volume: {name: git-mirrors, persistentVolumeClaim: {claimName: git-mirrors}}
    cloneFlags: -q
    lockTimeout: 120
    skipUpdate: true
  gitCredentialsSecret: {secretName: git-credentials}
default-command-params:
  envFrom: [{configMapRef: {name: command-env}}]
  extraVolumeMounts: [{name: cache, mountPath: /cache}]
  interposer: vector
default-command-container:
  env: [{name: TZ, value: UTC}]
  resources:
    requests: {cpu: 250m}
default-sidecar-params:
  envFrom: [{configMapRef: {name: sidecar-env}}]
  extraVolumeMounts: [{name: cache, mountPath: /sidecar-cache}]
resource-classes:
  small:
    resource:
      requests: {cpu: 500m, memory: 1Gi}
  gpu:
    resource:
      limits: {nvidia.com/gpu: 1}
    podResource:
      limits: {memory: 64Gi}
    nodeSelector: {pool: gpu}
    podSpecPatch:
      tolerations: [{key: gpu, operator: Exists, effect: NoSchedule}]
    only: [training, {pipeline: models, branch: main}, {pipeline: open, forks: true}]
default-resource-class-name: small
tenants:
  - name: ml
    match: [training, {pipeline: "ml-*", branch: "release/*", queue: gpu, tags: [card=a100]}]
    weight: 3
    max-in-flight: 20
    quota: {cpu: 64, memory: 256Gi}
    cohort: all
    borrow-limit: {cpu: 16}
    lend-limit: {cpu: 32}
    order: strict
    preemptible: true
    stop: hold
  - {name: default, weight: 2}
fair-share: pipeline
fair-share-half-life: 10m
backfill-time: 4m
backfill-depth: 100
flavors:
  - name: spot
    node-selector: {capacity: spot}
    tolerations: [{key: spot, operator: Exists}]
    quota: {cpu: 200}
placement-timeout: 90s
capacity: nodes
pending-pods-per-shape: 5
priority-classes: [{name: ci-high, min-priority: 10}]
preemption: [reclaim, priority]
admission-checks:
  - name: freeze
    url: https://freeze.example/check
    match: [{pipeline: "deploy-*", branch: main, queue: deploys, tags: [os=linux]}]
    timeout: 3s
    on-failure: reject
gangs: true
gang-timeout: 7m
allowed-resources: [ConfigMap, Secret, PersistentVolumeClaim, Service, Deployment, StatefulSet, JobSet]
kueue:
  queues: [{name: ml-queue, queue: gpu, tenant: ml, resource-class: gpu}]
  priority-classes: [{name: urgent, min-priority: 20}]
volcano:
  queues: [{name: batch, queue: builds, tenant: default, resource-class: small}]
  scheduler-name: volcano-ci
enable-job-acquisition-tokens: false
policy:
  mode: warn
  allow: &allowed
    images: ["registry.example/*"]
    require-digests: true
    service-accounts: [ci-jobs]
    secrets: ["ci-*"]
    config-maps: ["ci-*"]
    volume-types: [secret, configMap]
    host-paths: [/var/cache/ci]
    pod-security: restricted
    node-selectors: ["pool=*"]
    tolerations: [spot]
    priority-classes: [ci-high]
    max-resources: {cpu: 16}
    max-deadline: 2h
    plugin-keys: [podSpec, sidecars]
  grants:
    - name: images
      to: [{pipeline: images, branch: main}, {pipeline: open, forks: true}]
      allow: {<<: *allowed, pod-security: privileged}
  restrictions:
    - name: forks
      match: [{pipeline: "*", branch: "*", queue: builds, tags: [os=linux]}]
      tenant: default
      forks: true
      allow: {<<: *allowed, secrets: []}
own-repositories: ["git.example/acme/*"]
token-secrets: [old-token]
controller-service-account: ci-controller
warn-on-shared-token-secret: true
warm-pods:
  - name: go
    count: 2
    queue: builds
    resource-class: small
    step: {image: "registry.example/go:1.26"}
    idle-after: 30m
    max-age: 2h
leader-election: false
leader-election-lease-duration: 15s
k8s-client-rate-limiter-qps: 50
k8s-client-rate-limiter-burst: 100
health-port: 8091
status-port: 8092
status-host: 127.0.0.1
prometheus-port: 9300
profiler-address: localhost:6060
log-level: warn
debug: true
log-format: json
no-color: true
log-http-payloads: true

# Retired
enable-queue-pause: true
query-reset-interval: 10
stale-job-data-timeout: 10s
skip-image-check-containers: true
image-check-container-cpu-limit: 200m
image-check-container-memory-limit: 128Mi
experimental-job-reservation-support: true
experimental-stacks-api-support: true
integration-test-buildkite-token: unused

# Every value that release 854bea9 documented, but for the two in 854bea9-own-secret.yaml,
# which overrule some of these. Never change this file.
image: registry.example/slipway:frozen
imagePullPolicy: Never
imagePullSecrets: [{name: frozen-login}]
agentToken: frozen-agent-token
graphqlToken: frozen-api-token
config:
  queue: frozen-queue
  tags: [os=frozen-linux]
  max-in-flight: 47
  pod-pending-timeout: 23m
  pod-spec-patch: {serviceAccountName: frozen-jobs}
nameOverride: frozen-name
replicas: 3
podDisruptionBudget: {deploy: false}
topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: frozen-rack, whenUnsatisfiable: DoNotSchedule}
resources:
  requests: {cpu: 321m, memory: 123Mi}
  limits: {memory: 456Mi}
nodeSelector: {pool: frozen-pool}
tolerations: [{key: frozen-taint, operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: frozen-zone}]
priorityClassName: frozen-priority
labels: {team: frozen-label}
annotations: {note: frozen-annotation}
controllerEnv: [{name: FROZEN_ENV, value: frozen-env}]
extraVolumes: [{name: frozen-volume, configMap: {name: frozen-files}}]
extraVolumeMounts: [{name: frozen-volume, mountPath: /frozen-mount}]
proxy: {url: "http://frozen-proxy.example:3128", noProxy: frozen-direct.example}
privateCA: {configMap: frozen-ca}
secretsMetadata: {labels: {owner: frozen-secret-label}}
serviceAccountMetadata: {annotations: {role: frozen-account-annotation}}
monitoring:
  namespace: frozen-monitoring
  podMonitor: {deploy: true, scrapeInterval: 17s, labels: {release: frozen-monitor-label}}
  alertRules: {deploy: true, labels: {release: frozen-rules-label}}
  deployGrafanaDashboard: true

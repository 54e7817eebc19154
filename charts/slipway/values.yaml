# `helm upgrade --reuse-values` ignores this file, so no template may need a default from it.

# The controller's image. Required: none is published, so build and push the Dockerfile.
image: ""
imagePullPolicy: ""
imagePullSecrets: [] # [{name: registry-login}]

# A Buildkite cluster's agent token. Required unless agentStackSecret is set.
agentToken: ""
# An API access token, only for the GraphQL back end and for config.retry-on.
graphqlToken: ""
# An existing Secret to use instead, with the key BUILDKITE_AGENT_TOKEN.
# All of its keys become env variables of the controller.
agentStackSecret: ""

# The controller's config file. Unless they are set here, the chart fills in namespace (the release's),
# id (the full name), agent-token-secret, controller-service-account,
# leader-election-service-account, health-port and status-port, and the two keys that networkPolicy sets.
# It adds the controller's Secrets to token-secrets, and its ConfigMap to token-config-maps.
config:
  prometheus-port: 9216
  # Without this, every pull request counts as a fork's, and gets no Secret and no git credentials.
  # own-repositories: [github.com/YOUR-ORG/*]

# These take effect only if the cluster's network plugin enforces NetworkPolicies.
networkPolicy:
  # A job's pod accepts connections only from its own gang and objects.
  ingress: true
  # A fork's pod cannot reach the cloud's metadata endpoint.
  egress: true

# To upgrade a release of agent-stack-k8s in place, set nameOverride to agent-stack-k8s.
nameOverride: ""
fullnameOverride: ""

# One replica leads and the others stand by. Unset means 2, or 1 without config.leader-election.
replicas:
# Lets a drain take one replica at a time, if there are several.
podDisruptionBudget:
  deploy: true
# Unset prefers different nodes and zones.
topologySpreadConstraints: []

# The controller's pod. Those of jobs are shaped by config.pod-spec-patch.
resources:
  requests:
    cpu: 100m
    memory: 100Mi
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
labels: {}
annotations: {}
controllerEnv: []
extraVolumes: []
extraVolumeMounts: []

# A proxy for the controller's calls to Buildkite. Those to Kubernetes bypass it.
proxy:
  url: "" # http://proxy.example.com:3128
  noProxy: "" # more hosts to reach directly, comma-separated

# A ConfigMap of PEM certificates that the controller trusts beside the public ones.
privateCA:
  configMap: ""

# Merged into the metadata of the Secret.
secretsMetadata: {}
# Merged into the metadata of the ServiceAccount and the Role.
serviceAccountMetadata: {}

monitoring:
  # Namespace of the PodMonitor, the alert rules and the dashboard, if not the release's.
  namespace: ""
  podMonitor:
    deploy: false
    scrapeInterval: ""
    labels: {} # for a Prometheus that selects PodMonitors by label
  alertRules:
    deploy: false
    labels: {} # for a Prometheus that selects PrometheusRules by label
  deployGrafanaDashboard: false

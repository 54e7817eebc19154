agentToken: ""
image: ghcr.io/buildkite/agent-stack-k8s/controller:0.47.0
config:
  image: ghcr.io/buildkite/agent:3.136.2
  prometheus-port: 9216
  reservation-expiry-seconds: 900
  enable-completion-watcher: true
  pod-pending-timeout: 15m

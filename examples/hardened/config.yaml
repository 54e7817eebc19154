# A cluster that runs pull requests from anyone. docs/concepts/security.md explains it.
own-repositories: [github.com/acme/*]

job-active-deadline-seconds: 7200 # for a step that sets none
pod-spec-patch:
  automountServiceAccountToken: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    seccompProfile: {type: RuntimeDefault}
default-command-container: # a step writes the same on its sidecars
  securityContext:
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}

policy:
  allow:
    images: [docker.io/library/*, registry.example.com/ci/*]
    service-accounts: []
    secrets: [ci-*]
    config-maps: [ci-*]
    volume-types: [secret, configMap, projected, downwardAPI, ephemeral]
    host-paths: []
    pod-security: restricted
    node-selectors: [kubernetes.io/arch=*]
    tolerations: []
    priority-classes: []
    max-resources: {cpu: 8, memory: 16Gi}
    max-deadline: 2h
  grants:
    - name: release
      to: [{pipeline: "deploy-*", branch: main}]
      allow:
        service-accounts: [deployer]
        secrets: [deploy-*]
  restrictions:
    - name: forks
      forks: true
      allow:
        secrets: []
        plugin-keys: [podSpec, sidecars, checkout]

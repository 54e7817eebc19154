allowed-resources: [ConfigMap, Service, Deployment]

allowed-resources: [JobSet]

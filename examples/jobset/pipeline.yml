# The step drives two workers, which end with it.
steps:
  - label: jobset
    image: busybox:1.36
    command: |
      for host in $$(echo "$$SLIPWAY_JOBSET_FLEET_WORKERS_HOSTS" | tr , ' '); do
        until wget -qO- "http://$$host:8080/hostname" 2> /dev/null; do sleep 1; done
      done
    plugins:
      - kubernetes:
          checkout: {skip: true}
          resources:
            - kind: JobSet
              metadata: {name: fleet}
              spec:
                replicatedJobs:
                  - name: workers
                    template:
                      spec:
                        parallelism: 2
                        template:
                          spec:
                            terminationGracePeriodSeconds: 1
                            containers:
                              - name: worker
                                image: busybox:1.36
                                command: [httpd, -f, -p, "8080", -h, /etc]

# Run it with `slipway local`, or on the sandbox cluster with `make demo`.
steps:
  # Its work stands for a compiler's. The cache keeps the result.
  - &build
    label: build
    key: build
    command: |
      if [ -f out/app ]; then echo "Nothing to do: the cache has out/app"; exit; fi
      mkdir -p out
      git ls-files | xargs cat | gzip -9 > out/app
      sleep 3
      echo "Built out/app"
    plugins:
      - kubernetes:
          cache: {name: demo, paths: [out]}

  - <<: *build
    label: build again
    key: again
    depends_on: build

  - label: sidecar
    command: wget -q -O - http://127.0.0.1:8080/
    image: busybox:1.36
    checkout: {skip: true}
    timeout_in_minutes: 2
    plugins:
      - kubernetes:
          sidecars:
            - name: web
              image: busybox:1.36
              startupProbe: {httpGet: {port: 8080}, periodSeconds: 1, failureThreshold: 30} # the command waits for this
              command: [sh, -c]
              args:
                - |
                  mkdir /tmp/site
                  echo "Hello from the sidecar" > /tmp/site/index.html
                  trap exit TERM
                  httpd -f -p 8080 -h /tmp/site & wait

  # It reads without end, so it is killed. See how that is explained.
  - label: greedy
    command: tail /dev/zero
    soft_fail: true
    checkout: {skip: true}
    plugins:
      - kubernetes:
          podSpecPatch:
            containers:
              - name: container-0
                resources: {limits: {memory: 128Mi}}

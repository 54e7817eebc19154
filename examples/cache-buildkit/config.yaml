# The daemon is privileged, so it is the operator's, in a class that one pipeline may pick.
# A step's cache takes the place of the emptyDir "layers".
caches: {size: 20Gi, max-total: 2Ti, git: true}
own-repositories: [github.com/acme/*]
resource-classes:
  buildkit:
    only: [images]
    podSpecPatch:
      initContainers:
        - name: buildkitd
          image: moby/buildkit:v0.24.0
          # It deletes old layers above 30 GB, well before a volume of 50Gi counts as full.
          args: [--oci-worker-gc-keepstorage=30000]
          restartPolicy: Always
          securityContext: {privileged: true}
          startupProbe:
            exec: {command: [buildctl, debug, workers]}
            periodSeconds: 1
            failureThreshold: 60
          volumeMounts:
            - {name: socket, mountPath: /run/buildkit}
            - {name: layers, mountPath: /var/lib/buildkit}
      containers:
        - name: container-0
          volumeMounts: [{name: socket, mountPath: /run/buildkit}]
      volumes: [{name: socket, emptyDir: {}}, {name: layers, emptyDir: {}}]

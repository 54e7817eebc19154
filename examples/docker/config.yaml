# Docker-in-Docker from a menu: steps cannot shape their pods, and only
# the images pipeline may pick the class that has a privileged daemon.
prohibit-kubernetes-plugin: true
own-repositories: [github.com/acme/*]
resource-classes:
  docker:
    only: [images]
    podSpecPatch:
      initContainers:
        - name: dind
          image: docker:28-dind
          args: [dockerd, --host=unix:///run/docker/docker.sock]
          restartPolicy: Always
          securityContext: {privileged: true}
          startupProbe:
            exec: {command: [test, -S, /run/docker/docker.sock]}
            periodSeconds: 1
            failureThreshold: 60
          volumeMounts:
            - {name: docker, mountPath: /run/docker}
            - {name: workspace, mountPath: /workspace}
      containers:
        - name: container-0
          env: [{name: DOCKER_HOST, value: "unix:///run/docker/docker.sock"}]
          volumeMounts: [{name: docker, mountPath: /run/docker}]
      volumes: [{name: docker, emptyDir: {}}]

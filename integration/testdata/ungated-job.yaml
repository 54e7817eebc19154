# A Job as agent-stack-k8s makes them: no gate, and a TTL from birth.
metadata:
  name: buildkite-${UUID}
  labels: &labels
    buildkite.com/job-uuid: "${UUID}"
    buildkite.com/controller-id: ${ID}
    tag.buildkite.com/queue: kubernetes
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels: *labels
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      volumes: [{name: workspace, emptyDir: {}}]
      initContainers:
        - name: copy-agent
          image: ${IMAGE}
          command: [sh, -c, "${INIT}"]
      containers:
        - name: container-0
          image: ${IMAGE}
          command: [buildkite-agent, kubernetes-bootstrap]
          volumeMounts: &mounts [{name: workspace, mountPath: /workspace}]
          env:
            - {name: BUILDKITE_COMMAND, value: "${COMMAND}"}
            - {name: BUILDKITE_BOOTSTRAP_PHASES, value: "plugin,command"}
            - {name: BUILDKITE_CONTAINER_ID, value: "0"}
            - {name: BUILDKITE_SOCKETS_PATH, value: /workspace/sockets/container-0}
        - name: agent
          image: ${IMAGE}
          args: [start]
          volumeMounts: *mounts
          env:
            - {name: BUILDKITE_AGENT_TOKEN, valueFrom: {secretKeyRef: {name: "${ID}-secrets", key: BUILDKITE_AGENT_TOKEN}}}
            - {name: BUILDKITE_AGENT_ENDPOINT, value: "${ENDPOINT}"}
            - {name: BUILDKITE_AGENT_ACQUIRE_JOB, value: "${UUID}"}
            - {name: BUILDKITE_AGENT_TAGS, value: queue=kubernetes}
            - {name: BUILDKITE_KUBERNETES_EXEC, value: "true"}
            - {name: BUILDKITE_CONTAINER_COUNT, value: "1"}
            - {name: BUILDKITE_BUILD_PATH, value: /workspace/build}
            - {name: BUILDKITE_SHELL, value: /bin/sh -ec}
        - name: leftover
          image: ${IMAGE}
          command: [sleep, inf]

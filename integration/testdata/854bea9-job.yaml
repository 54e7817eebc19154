# A Job as release 854bea9 created it, with THE-... in place of what differs between runs. Do not edit.
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    buildkite.com/build-branch: main
    buildkite.com/build-repo: THE-BUILDKITE/repo.git
    buildkite.com/build-url: https://buildkite.invalid/acme/pipeline/builds/1
    buildkite.com/job-priority: "0"
    buildkite.com/job-url: https://buildkite.invalid/acme/pipeline/builds/1#THE-UUID
    buildkite.com/pipeline-slug: pipeline
    buildkite.com/step-key: ""
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
    karpenter.sh/do-not-disrupt: "true"
    slipway.ci/attempt: "1"
    slipway.ci/queue: kubernetes
    slipway.ci/scheduled-at: "2026-12-29T20:44:02.655Z"
    slipway.ci/tags: '[]'
    slipway.ci/token: "true"
    slipway.ci/workers: '["checkout","container-0"]'
  labels:
    buildkite.com/job-uuid: THE-UUID
  name: buildkite-THE-UUID
spec:
  activeDeadlineSeconds: 21600
  backoffLimit: 0
  template:
    metadata:
      annotations:
        buildkite.com/build-branch: main
        buildkite.com/build-repo: THE-BUILDKITE/repo.git
        buildkite.com/build-url: https://buildkite.invalid/acme/pipeline/builds/1
        buildkite.com/job-priority: "0"
        buildkite.com/job-url: https://buildkite.invalid/acme/pipeline/builds/1#THE-UUID
        buildkite.com/pipeline-slug: pipeline
        buildkite.com/step-key: ""
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        karpenter.sh/do-not-disrupt: "true"
        slipway.ci/queue: kubernetes
        slipway.ci/scheduled-at: "2026-12-29T20:44:02.655Z"
        slipway.ci/tags: '[]'
        slipway.ci/token: "true"
        slipway.ci/workers: '["checkout","container-0"]'
      labels:
        buildkite.com/job-uuid: THE-UUID
    spec:
      containers:
      - args:
        - /workspace/tini-static
        - --
        - /workspace/buildkite-agent
        - kubernetes-bootstrap
        command:
        - /bin/sh
        - -c
        - |-
          gate_fifo=$$1/$$2 gate_then=$$3
          shift 3
          trap 'exit 143' TERM INT
          until [ -p "$$gate_fifo.alive" ] && [ -p "$$gate_fifo.turn" ]; do
          mkfifo -m 666 "$$gate_fifo.turn" "$$gate_fifo.alive" 2>/dev/null || sleep 0.02 2>/dev/null
          done
          while read -r gate_key gate_uid _; do
          [ "$$gate_key" = Uid: ] && break
          done </proc/self/status
          command exec 8>"$$gate_fifo.alive" 9<"$$gate_fifo.turn" || exit
          echo "$$gate_uid" >&8
          if ! read -r gate_users <&9; then
          echo "slipway: the agent ended before this container's turn" >&2
          exit 1
          fi
          [ ! -f "$$gate_fifo.env" ] || . "$$gate_fifo.env"
          if [ "$$gate_users" = mixed ]; then
          case $$BUILDKITE_BOOTSTRAP_PHASES in *checkout*) umask 0 ;; esac
          printf '[include]\npath = %s\n[safe]\ndirectory = *\n' "$${GIT_CONFIG_SYSTEM:-/etc/gitconfig}" >"$$gate_fifo.gitconfig"
          export GIT_CONFIG_SYSTEM="$$gate_fifo.gitconfig"
          fi
          if [ "$$gate_then" = linger ]; then
          {
          read -r _ <&9
          kill -TERM 0
          } 8>&- &
          trap : TERM INT
          "$$@" 8>&- 9<&-
          gate_status=$$?
          trap 'exit "$$gate_status"' TERM INT
          exec 8>&-
          read -r _ <&9
          exit "$$gate_status"
          fi
          {
          read -r _ <&9
          kill -TERM $$$$
          } &
          exec "$$@" 8>&- 9<&-
        - slipway-gate
        - /slipway
        - "1"
        - exit
        env:
        - name: BUILDKITE_BOOTSTRAP_PHASES
          value: plugin,command
        - name: BUILDKITE_SOCKETS_PATH
          value: /workspace/sockets/container-0
        - name: BUILDKITE_CONTAINER_ID
          value: "1"
        - name: BUILDKITE_COMMAND
          value: cat hello.txt
        image: THE-IMAGE
        imagePullPolicy: Always
        name: container-0
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - mountPath: /workspace
          name: workspace
        - mountPath: /slipway
          name: slipway-gate
        workingDir: /workspace
      - args:
        - buildkite-agent-entrypoint
        - start
        command:
        - /bin/sh
        - -c
        - |-
          gate_workspace=$$1 gate_owner=$$2
          shift 2
          trap 'exit 143' TERM INT
          for gate_name in buildkite-agent tini-static; do
          if ! gate_path=$$(PATH=$$PATH:/usr/local/bin:/usr/bin:/sbin && command -v "$$gate_name"); then
          echo "slipway: this image has no $$gate_name; use one built on the buildkite/agent image" >&2
          exit 1
          fi
          cp -f "$$gate_path" "$$gate_workspace/" || exit
          done
          for gate_name in build plugins sockets; do
          [ -d "$$gate_workspace/$$gate_name" ] || mkdir -m 777 "$$gate_workspace/$$gate_name" || exit
          done
          [ "$$gate_owner" = - ] || chown "$$gate_owner" "$$gate_workspace" || :
          [ $$# -eq 0 ] || exec "$$@"
        - slipway-gate
        - /workspace
        - '-'
        - /bin/sh
        - -c
        - |-
          gate_dir=$$1 gate_workers=$$2 gate_socket=$$3 gate_ticket=$$1-ticket gate_token=
          shift 3
          trap 'exit 143' TERM INT
          rm -f "$$gate_socket"
          mkfifo "$$gate_dir/events" || exit
          exec 7<>"$$gate_dir/events"
          rm -f "$$gate_dir/events"
          gate_watch_worker() {
          mkfifo -m 666 "$$gate_dir/$$1.turn" "$$gate_dir/$$1.alive" 2>/dev/null
          exec 9<>"$$gate_dir/$$1.turn" 8<"$$gate_dir/$$1.alive"
          read -r gate_uid <&8 && echo "up $$gate_uid" >&7
          read -r _ <&8
          echo "ended $$1" >&7
          while read -r _ <&9; do :; done
          }
          gate_watch_socket() {
          until [ -S "$$gate_socket" ]; do sleep 0.01; done
          echo socket >&7
          sleep 2
          echo overdue >&7
          }
          gate_has_ticket() {
          [ ! -e "$$gate_ticket/open" ] || [ -s "$$gate_ticket/open" ] || return
          [ -n "$$BUILDKITE_AGENT_ACQUIRE_JOB" ] || [ -s "$$gate_ticket/agent" ] || return
          [ -n "$$SLIPWAY_AWAITS_TOKEN" ] || return 0
          [ -s "$$gate_ticket/token" ] && read -r gate_use_by gate_token <"$$gate_ticket/token" || return
          [ "$$gate_token" = taken ] || [ "$$(date +%s)" -lt "$$gate_use_by" ] || ! sleep 0.25
          }
          gate_watch_ticket() {
          [ -p "$$gate_dir/silence" ] || mkfifo "$$gate_dir/silence"
          exec 6<>"$$gate_dir/silence"
          until gate_has_ticket; do
          read -r -t 0.04 _ <&6 2>/dev/null
          [ $$? -ne 2 ] || sleep 0.25
          done
          echo ticket >&7
          }
          gate_expect() {
          read -r gate_event gate_value <&7
          if [ "$$gate_event" != "$$1" ]; then
          echo "slipway: worker $$gate_value ended at the gate; not starting the agent" >&2
          exit 1
          fi
          }
          gate_release() {
          while [ "$$gate_next" -lt "$$1" ] && [ "$$gate_next" -lt "$$gate_workers" ]; do
          echo "$$gate_users" 1<>"$$gate_dir/$$gate_next.turn"
          gate_next=$$((gate_next + 1))
          done
          }
          gate_conduct() {
          gate_next=0
          while read -r gate_event gate_id <&7; do
          case $$gate_event in
          socket) gate_release 1 ;;
          overdue) gate_release "$$gate_workers" ;;
          ended)
          case $$gate_id in '' | *[!0-9]*) continue ;; esac
          if [ "$$gate_id" -ge "$$gate_next" ]; then
          echo "slipway: worker $$gate_id ended before its turn; stopping the agent" >&2
          kill -TERM $$$$
          return
          fi
          gate_release $$((gate_id + 2))
          ;;
          esac
          done
          }
          gate_id=0
          while [ "$$gate_id" -lt "$$gate_workers" ]; do
          gate_watch_worker "$$gate_id" &
          gate_id=$$((gate_id + 1))
          done
          gate_users=same gate_last_uid=
          while [ "$$gate_id" -gt 0 ]; do
          gate_expect up
          [ "$${gate_last_uid:-$$gate_value}" = "$$gate_value" ] || gate_users=mixed
          gate_last_uid=$$gate_value gate_id=$$((gate_id - 1))
          done
          if [ -d "$$gate_ticket" ]; then
          until gate_has_ticket; do
          gate_watch_ticket &
          gate_expect ticket
          done
          if [ "$$gate_token" = taken ]; then
          echo "slipway: another agent has the job, or it is over" >&2
          exit 27
          fi
          for gate_file in "$$gate_ticket"/*.env; do
          [ ! -f "$$gate_file" ] || cp "$$gate_file" "$$gate_dir/" || exit
          done
          [ ! -f "$$gate_ticket/agent" ] || . "$$gate_ticket/agent"
          fi
          gate_watch_socket &
          gate_conduct &
          [ -z "$$SLIPWAY_AWAITS_TOKEN" ] || export BUILDKITE_AGENT_TOKEN="$$gate_token"
          unset SLIPWAY_AWAITS_TOKEN
          exec "$$@" 7>&-
        - slipway-gate
        - /slipway
        - "2"
        - /workspace/buildkite.sock
        env:
        - name: BUILDKITE_AGENT_ENDPOINT
          value: THE-BUILDKITE/v3
        - name: BUILDKITE_AGENT_JOB_VERIFICATION_NO_SIGNATURE_BEHAVIOR
          value: warn
        - name: BUILDKITE_KUBERNETES_EXEC
          value: "true"
        - name: BUILDKITE_BUILD_PATH
          value: /workspace/build
        - name: BUILDKITE_HOOKS_PATH
          value: /workspace/hooks
        - name: BUILDKITE_PLUGINS_PATH
          value: /workspace/plugins
        - name: BUILDKITE_SOCKETS_PATH
          value: /workspace/sockets/agent
        - name: BUILDKITE_SHELL
          value: /bin/sh -ec
        - name: BUILDKITE_REDACTED_VARS
          value: '*_PASSWORD,*_SECRET,*_TOKEN,*_PRIVATE_KEY,*_SSH_KEY,*_ACCESS_KEY,*_SECRET_KEY,*_CONNECTION_STRING,*_API_KEY'
        - name: BUILDKITE_K8S_NODE
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: spec.nodeName
        - name: BUILDKITE_K8S_NAMESPACE
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: metadata.namespace
        - name: BUILDKITE_K8S_SERVICE_ACCOUNT
          valueFrom:
            fieldRef:
              apiVersion: v1
              fieldPath: spec.serviceAccountName
        - name: BUILDKITE_CONTAINER_COUNT
          value: "2"
        - name: BUILDKITE_CANCEL_GRACE_PERIOD
          value: "60"
        - name: BUILDKITE_SIGNAL_GRACE_PERIOD_SECONDS
          value: "50"
        - name: BUILDKITE_CANCEL_SIGNAL_TIMEOUT
          value: 50s
        - name: BUILDKITE_CANCEL_CLEANUP_TIMEOUT
          value: 10s
        - name: SLIPWAY_AWAITS_TOKEN
          value: "true"
        - name: BUILDKITE_AGENT_ACQUIRE_JOB
          value: THE-UUID
        - name: BUILDKITE_AGENT_TAGS
          value: k8s:agent-stack-version=devel
        image: THE-IMAGE
        imagePullPolicy: IfNotPresent
        name: agent
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - mountPath: /workspace
          name: workspace
        - mountPath: /slipway
          name: slipway-gate
        - mountPath: /slipway-ticket
          name: slipway-ticket
          readOnly: true
        workingDir: /workspace
      - args:
        - buildkite-agent-entrypoint
        - kubernetes-bootstrap
        command:
        - /bin/sh
        - -c
        - |-
          gate_fifo=$$1/$$2 gate_then=$$3
          shift 3
          trap 'exit 143' TERM INT
          until [ -p "$$gate_fifo.alive" ] && [ -p "$$gate_fifo.turn" ]; do
          mkfifo -m 666 "$$gate_fifo.turn" "$$gate_fifo.alive" 2>/dev/null || sleep 0.02 2>/dev/null
          done
          while read -r gate_key gate_uid _; do
          [ "$$gate_key" = Uid: ] && break
          done </proc/self/status
          command exec 8>"$$gate_fifo.alive" 9<"$$gate_fifo.turn" || exit
          echo "$$gate_uid" >&8
          if ! read -r gate_users <&9; then
          echo "slipway: the agent ended before this container's turn" >&2
          exit 1
          fi
          [ ! -f "$$gate_fifo.env" ] || . "$$gate_fifo.env"
          if [ "$$gate_users" = mixed ]; then
          case $$BUILDKITE_BOOTSTRAP_PHASES in *checkout*) umask 0 ;; esac
          printf '[include]\npath = %s\n[safe]\ndirectory = *\n' "$${GIT_CONFIG_SYSTEM:-/etc/gitconfig}" >"$$gate_fifo.gitconfig"
          export GIT_CONFIG_SYSTEM="$$gate_fifo.gitconfig"
          fi
          if [ "$$gate_then" = linger ]; then
          {
          read -r _ <&9
          kill -TERM 0
          } 8>&- &
          trap : TERM INT
          "$$@" 8>&- 9<&-
          gate_status=$$?
          trap 'exit "$$gate_status"' TERM INT
          exec 8>&-
          read -r _ <&9
          exit "$$gate_status"
          fi
          {
          read -r _ <&9
          kill -TERM $$$$
          } &
          exec "$$@" 8>&- 9<&-
        - slipway-gate
        - /slipway
        - "0"
        - exit
        env:
        - name: BUILDKITE_BOOTSTRAP_PHASES
          value: plugin,checkout
        - name: BUILDKITE_SOCKETS_PATH
          value: /workspace/sockets/checkout
        - name: BUILDKITE_CONTAINER_ID
          value: "0"
        image: THE-IMAGE
        imagePullPolicy: IfNotPresent
        name: checkout
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - mountPath: /workspace
          name: workspace
        - mountPath: /slipway
          name: slipway-gate
        workingDir: /workspace
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 60
      volumes:
      - emptyDir: {}
        name: workspace
      - emptyDir: {}
        name: slipway-gate
      - name: slipway-ticket
        projected:
          defaultMode: 420
          sources:
          - secret:
              name: buildkite-THE-UUID-slipway-ticket
              optional: true
status: {}

# A Job as release 0d57e4d created it, with THE-... in place of what differs between runs. Do not edit.
apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    buildkite.com/build-branch: main
    buildkite.com/build-repo: THE-BUILDKITE/repo.git
    buildkite.com/build-url: https://buildkite.invalid/acme/pipeline/builds/1
    buildkite.com/job-priority: '0'
    buildkite.com/job-url: https://buildkite.invalid/acme/pipeline/builds/1#THE-UUID
    buildkite.com/pipeline-slug: pipeline
    buildkite.com/step-key: ''
    cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
    karpenter.sh/do-not-disrupt: 'true'
    slipway.ci/attempt: '1'
    slipway.ci/metering: '{"step":"unnamed 4fe665a4"}'
    slipway.ci/queue: kubernetes
    slipway.ci/scheduled-at: '2027-01-08T14:02:25.661Z'
    slipway.ci/tags: '[]'
    slipway.ci/token: 'true'
    slipway.ci/workers: '["checkout","container-0"]'
  labels:
    buildkite.com/job-uuid: THE-UUID
    slipway.ci/pipeline: pipeline
    slipway.ci/tenant: default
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
        buildkite.com/job-priority: '0'
        buildkite.com/job-url: https://buildkite.invalid/acme/pipeline/builds/1#THE-UUID
        buildkite.com/pipeline-slug: pipeline
        buildkite.com/step-key: ''
        cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
        karpenter.sh/do-not-disrupt: 'true'
        slipway.ci/metering: '{"step":"unnamed 4fe665a4"}'
        slipway.ci/queue: kubernetes
        slipway.ci/scheduled-at: '2027-01-08T14:02:25.661Z'
        slipway.ci/tags: '[]'
        slipway.ci/token: 'true'
        slipway.ci/workers: '["checkout","container-0"]'
      labels:
        buildkite.com/job-uuid: THE-UUID
        slipway.ci/pipeline: pipeline
        slipway.ci/tenant: default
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
          trap 'exit 143' TERM INT
          gate_dropped=$$({
          tr '\0\n' '\n\1' <"/proc/$$$$/environ" |
          LC_ALL=C sed -n "/^[A-Za-z_][A-Za-z0-9_]*=/d; s/'/'\\\\''/g; s/.*=.*/'&'/p" |
          tr '\n\1' ' \n'
          } 2>/dev/null)
          gate_exec() {
          eval "exec $${gate_dropped:+env -- $$gate_dropped} \"\$$@\""
          }
          gate_find_cgroup() {
          while IFS=: read -r _ gate_controllers gate_path; do
          case ,$$gate_controllers, in
          ,,) gate_mount=/sys/fs/cgroup ;;
          *,$$1,*) gate_mount=/sys/fs/cgroup/$$1 ;;
          *) continue ;;
          esac
          for gate_cgroup in "$$gate_mount$$gate_path" "$$gate_mount"; do
          while read -r gate_pid; do
          [ "$$gate_pid" != $$$$ ] || return 0
          done <"$$gate_cgroup/cgroup.procs"
          done
          done </proc/self/cgroup
          gate_cgroup=/dev/null
          }
          gate_sample() {
          gate_cpu='' gate_periods='' gate_throttled='' gate_memory=''
          read -r gate_now _ </proc/uptime || exit
          gate_now=$$(($${gate_now%.*} * 1000 + 1$${gate_now#*.}0 - 1000)) # the 1 keeps 08 from being octal
          while read -r gate_key gate_value; do
          case $$gate_key in
          usage_usec) gate_cpu=$$gate_value ;;
          nr_periods) gate_periods=$$gate_value ;;
          nr_throttled) gate_throttled=$$gate_value && break ;;
          esac
          done <"$$gate_cpu_dir/cpu.stat"
          [ -n "$$gate_cpu" ] || { read -r gate_value <"$$gate_cpuacct_dir/cpuacct.usage" && gate_cpu=$$((gate_value / 1000)); }
          while read -r gate_key gate_value; do
          case $$gate_key in
          anon | total_rss) gate_memory=$$gate_value ;;
          shmem | total_shmem) [ -n "$$gate_memory" ] && gate_memory=$$((gate_memory + gate_value)) && break ;;
          esac
          done <"$$gate_memory_dir/memory.stat"
          }
          gate_measure() {
          exec 8>&- 9<&- >/dev/null 2>&1
          gate_file=$$1
          [ -w "$$gate_file" ] || exit
          gate_find_cgroup cpu && gate_cpu_dir=$$gate_cgroup
          gate_find_cgroup cpuacct && gate_cpuacct_dir=$$gate_cgroup
          gate_find_cgroup memory && gate_memory_dir=$$gate_cgroup
          gate_sample
          gate_start=$$gate_now gate_cpu0=$$gate_cpu gate_periods0=$$gate_periods gate_throttled0=$$gate_throttled
          gate_last=$$gate_now gate_window=$$gate_now gate_window_cpu=$$gate_cpu gate_mcores=0 gate_peak=0 gate_area=0
          set -- 0.03 0.07 0.15 0.25 0.25 0.25 0.25 0.25 0.25 0.4
          while sleep "$$1" || sleep 1; do
          [ $$# -eq 1 ] || shift
          gate_sample
          gate_ms=$$((gate_now - gate_start)) gate_kib=$$((gate_memory / 1024))
          gate_peak=$$((gate_kib > gate_peak ? gate_kib : gate_peak))
          gate_area=$$((gate_area + gate_kib * (gate_now - gate_last))) gate_last=$$gate_now
          if [ $$((gate_now - gate_window)) -ge 1000 ]; then
          gate_value=$$(((gate_cpu - gate_window_cpu) / (gate_now - gate_window)))
          gate_mcores=$$((gate_value > gate_mcores ? gate_value : gate_mcores))
          gate_window=$$gate_now gate_window_cpu=$$gate_cpu
          fi
          read -r gate_key _ <"$$gate_file"
          case $$gate_key in '' | slipway-usage/1) ;; *) exit ;; esac # the job has a message of its own
          gate_line="slipway-usage/1 ms=$$gate_ms cpu_us=$${gate_cpu:+$$((gate_cpu - gate_cpu0))} peak_mcores=$$gate_mcores"
          gate_line="$$gate_line periods=$${gate_periods:+$$((gate_periods - gate_periods0))} throttled=$$((gate_throttled - gate_throttled0))"
          printf '%-149s\n' "$$gate_line peak_kib=$$gate_peak mean_kib=$$((gate_area / (gate_ms ? gate_ms : 1)))" 1<>"$$gate_file"
          done
          }
          gate_fifo=$$1/$$2 gate_then=$$3 gate_usage=$$4
          shift 4
          until [ -p "$$gate_fifo.alive" ] && [ -p "$$gate_fifo.turn" ]; do
          mkfifo -m 666 "$$gate_fifo.turn" "$$gate_fifo.alive" 2>/dev/null || sleep 0.02 2>/dev/null
          done
          while read -r gate_key gate_first gate_rest; do
          case $$gate_key$$gate_first in
          Uid:*) gate_uid=$$gate_first ;;
          Gid:*) gate_groups=$$gate_first ;;
          Groups:*) for gate_group in $$gate_first $$gate_rest; do gate_groups=$$gate_groups,$$gate_group; done ;;
          CapEff:*[2367abef]) gate_role=$${gate_role:-superuser} ;; # CAP_DAC_OVERRIDE
          esac
          done </proc/self/status
          command exec 8>"$$gate_fifo.alive" 9<"$$gate_fifo.turn" || exit
          echo "$$gate_uid $$gate_groups $${gate_role:-user} $$gate_mirrors" >&8
          if ! read -r gate_users gate_writers <&9; then
          echo "slipway: the agent ended before this container's turn" >&2
          exit 1
          fi
          [ ! -f "$$gate_fifo.env" ] || . "$$gate_fifo.env"
          if [ "$$gate_users" = mixed ]; then
          printf '[include]\npath = %s\n[safe]\ndirectory = *\n' "$${GIT_CONFIG_SYSTEM:-/etc/gitconfig}" >"$$gate_fifo.gitconfig"
          export GIT_CONFIG_SYSTEM="$$gate_fifo.gitconfig"
          fi
          if [ "$$gate_usage" != - ]; then
          gate_measure "$$gate_usage" &
          gate_sampler=$$!
          fi
          [ "$$gate_role" = checkout ] || gate_writers=
          if [ "$$gate_then" = linger ] || [ -n "$$gate_writers$$gate_hold_seconds" ]; then
          trap gate_agent_ended=yes USR1
          {
          read -r _ <&9
          kill -USR1 $$$$
          kill -TERM 0
          } 8>&- &
          gate_watcher=$$!
          trap gate_signalled=yes TERM INT
          (gate_exec "$$@") 8>&- 9<&-
          gate_status=$$?
          [ -z "$$gate_hold_seconds" ] || gate_hold
          trap 'exit "$$gate_status"' TERM INT
          [ -z "$$gate_writers" ] || gate_share_checkouts "$$gate_fifo.paths"
          exec 8>&-
          [ "$$gate_then" != linger ] || read -r _ <&9
          exit "$$gate_status"
          fi
          {
          read -r _ <&9
          kill -TERM $$$$
          } &
          exec 8>&- 9<&-
          gate_exec "$$@"
        - slipway-gate
        - /slipway
        - '1'
        - exit
        - /dev/termination-log
        env:
        - name: BUILDKITE_BOOTSTRAP_PHASES
          value: plugin,command
        - name: BUILDKITE_SOCKETS_PATH
          value: /workspace/sockets/container-0
        - name: BUILDKITE_CONTAINER_ID
          value: '1'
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
          trap 'exit 143' TERM INT
          gate_dropped=$$({
          tr '\0\n' '\n\1' <"/proc/$$$$/environ" |
          LC_ALL=C sed -n "/^[A-Za-z_][A-Za-z0-9_]*=/d; s/'/'\\\\''/g; s/.*=.*/'&'/p" |
          tr '\n\1' ' \n'
          } 2>/dev/null)
          gate_exec() {
          eval "exec $${gate_dropped:+env -- $$gate_dropped} \"\$$@\""
          }
          gate_workspace=$$1 gate_owner=$$2 gate_put='cp -f'
          [ "$$3" = copy ] || gate_put='ln -sf'
          shift 3
          for gate_name in buildkite-agent tini-static; do
          if ! gate_path=$$(PATH=$$PATH:/usr/local/bin:/usr/bin:/sbin && command -v "$$gate_name"); then
          echo "slipway: this image has no $$gate_name; use one built on the buildkite/agent image" >&2
          exit 1
          fi
          $$gate_put "$$gate_path" "$$gate_workspace/" || exit
          done
          for gate_name in build plugins sockets; do
          [ -d "$$gate_workspace/$$gate_name" ] || mkdir -m 777 "$$gate_workspace/$$gate_name" || exit
          done
          [ "$$gate_owner" = - ] || chown "$$gate_owner" "$$gate_workspace" || :
          [ $$# -eq 0 ] || gate_exec "$$@"
        - slipway-gate
        - /workspace
        - '-'
        - link
        - /bin/sh
        - -c
        - |-
          trap 'exit 143' TERM INT
          gate_dropped=$$({
          tr '\0\n' '\n\1' <"/proc/$$$$/environ" |
          LC_ALL=C sed -n "/^[A-Za-z_][A-Za-z0-9_]*=/d; s/'/'\\\\''/g; s/.*=.*/'&'/p" |
          tr '\n\1' ' \n'
          } 2>/dev/null)
          gate_exec() {
          eval "exec $${gate_dropped:+env -- $$gate_dropped} \"\$$@\""
          }
          gate_dir=$$1 gate_workers=$$2 gate_socket=$$3 gate_ticket=$$1-ticket gate_token=
          shift 3
          rm -f "$$gate_socket"
          mkfifo "$$gate_dir/events" || exit
          exec 7<>"$$gate_dir/events"
          rm -f "$$gate_dir/events"
          gate_watch_worker() {
          mkfifo -m 666 "$$gate_dir/$$1.turn" "$$gate_dir/$$1.alive" 2>/dev/null
          exec 9<>"$$gate_dir/$$1.turn" 8<"$$gate_dir/$$1.alive"
          if [ -p /proc/self/fd/9 ] && read -r gate_who <&8; then
          case $$gate_who in *[!0-9a-z,\ -]*) ;; *) echo "up $$gate_who" >&7 ;; esac
          fi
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
          [ -s "$$gate_ticket/token" ] && { read -r _ gate_token && read -r gate_life; } <"$$gate_ticket/token" || return
          [ "$$gate_token" != taken ] || return 0
          gate_brought=$$(date -r "$$gate_ticket/token" +%s) || return
          [ $$(($$(date +%s) - gate_brought)) -lt "$$gate_life" ] || ! sleep 0.25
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
          read -r gate_event gate_value gate_groups gate_role gate_mirrors <&7
          if [ "$$gate_event" != "$$1" ]; then
          echo "slipway: worker $$gate_value ended at the gate; not starting the agent" >&2
          exit 1
          fi
          }
          gate_copy_env() {
          [ -f "$$gate_ticket/$$1.env" ] && [ ! -f "$$gate_dir/$$1.env" ] || return 0
          rm -f "$$gate_dir/$$1.env" # a container could have left a link there
          (set -C && cat "$$gate_ticket/$$1.env" >"$$gate_dir/$$1.env")
          }
          gate_agent_listens() {
          gate_descriptors=$$(ls -l /proc/[0-9]*/fd)
          while read -r _ _ _ gate_flags _ _ gate_inode gate_path; do
          [ "$$gate_flags $$gate_path" = "00010000 $$gate_socket" ] || continue
          case $$gate_descriptors in *"[$$gate_inode]"*) return 0 ;; esac
          done </proc/net/unix
          return 1
          } 2>/dev/null
          gate_watch_agent() {
          sleep "$$1"
          ! gate_agent_listens || echo "$$2" >&7
          }
          gate_has_binary() {
          [ -z "$$gate_binary" ] || [ -f "$$gate_binary" ]
          }
          gate_explain() {
          [ "$$1" != "$$gate_explained" ] || return 0
          gate_explained=$$1
          echo "slipway: $$1" >&2
          [ ! -f /dev/termination-log ] || echo "$$1" >/dev/termination-log
          }
          gate_stop_agent() {
          gate_explain "$$1"
          kill -QUIT $$$$
          }
          gate_release() {
          while [ "$$gate_next" -lt "$$1" ] && [ "$$gate_next" -lt "$$gate_workers" ]; do
          gate_copy_env "$$gate_next" # a command may have removed the first copy
          if [ ! -S "$$gate_socket" ] || ! gate_has_binary; then
          gate_watch_agent 2 emptied &
          fi
          gate_turn=/proc/$${gate_watchers%% *}/fd/9 gate_watchers=$${gate_watchers#* }
          [ ! -p "$$gate_turn" ] || echo "$$gate_users $$gate_writers" 1<>"$$gate_turn"
          gate_next=$$((gate_next + 1))
          done
          }
          gate_conduct() {
          gate_next=0 gate_ended=0 gate_overdue='' gate_binary=$${gate_socket%/*}/buildkite-agent
          gate_emptied="A command or hook removed the agent's files from $${gate_socket%/*}, so the next container could not run."
          [ -f "$$gate_binary" ] || gate_binary=
          while read -r gate_event gate_id <&7; do
          case $$gate_event in
          socket) gate_release 1 ;;
          overdue) gate_overdue=yes ;;
          emptied)
          gate_stop_agent "$$gate_emptied"
          return
          ;;
          unreported)
          gate_stop_agent "$${gate_explained:-A container ended without connecting to the agent. Its log says why.}"
          return
          ;;
          ended)
          case $$gate_id in '' | *[!0-9]*) continue ;; esac
          if [ "$$gate_id" -ge "$$gate_next" ]; then
          echo "slipway: worker $$gate_id ended before its turn; stopping the agent" >&2
          kill -TERM $$$$
          return
          fi
          gate_ended=$$((gate_ended + 1))
          if [ "$$gate_ended" -eq "$$gate_workers" ]; then
          gate_watch_agent 40 unreported &
          elif ! gate_has_binary; then
          gate_explain "$$gate_emptied"
          fi
          gate_release $$((gate_id + 2))
          gate_writers=
          ;;
          esac
          [ -z "$$gate_overdue" ] || [ -n "$$gate_writers" ] || gate_release "$$gate_workers"
          done
          }
          gate_id=0 gate_watchers=
          while [ "$$gate_id" -lt "$$gate_workers" ]; do
          gate_watch_worker "$$gate_id" &
          gate_watchers="$$gate_watchers$$! "
          gate_id=$$((gate_id + 1))
          done
          gate_users=same gate_last_uid='' gate_writers='' gate_checkout=''
          while [ "$$gate_id" -gt 0 ]; do
          gate_expect up
          gate_uid=$$gate_value
          [ "$${gate_last_uid:-$$gate_uid}" = "$$gate_uid" ] || gate_users=mixed
          case $$gate_role in
          user) gate_writers="$$gate_writers $$gate_uid:$$gate_groups" ;;
          checkout) gate_checkout=$${gate_mirrors:-writable} ;;
          esac
          [ -z "$$SLIPWAY_USERS" ] || SLIPWAY_USERS="$$SLIPWAY_USERS $$gate_role:$$gate_uid"
          gate_last_uid=$$gate_uid gate_id=$$((gate_id - 1))
          done
          [ "$$gate_users" = mixed ] && [ -n "$$gate_checkout" ] || gate_writers=
          if [ -n "$$gate_writers" ]; then
          rm -f "$$gate_dir/0.paths" # a container could have left a link there
          (set -C && printf '%s\n' "$${gate_socket%/*}" "$$BUILDKITE_BUILD_PATH" "$$BUILDKITE_PLUGINS_PATH" >"$$gate_dir/0.paths")
          export BUILDKITE_KUBERNETES_CONTAINER_START_TIMEOUT=24h # the commands connect only after the checkout
          fi
          case $$gate_checkout in
          read-only) export BUILDKITE_GIT_MIRRORS_SKIP_UPDATE=true ;;
          unreadable) unset BUILDKITE_GIT_MIRRORS_PATH ;;
          esac
          if [ -d "$$gate_ticket" ]; then
          until gate_has_ticket; do
          gate_watch_ticket &
          gate_expect ticket
          done
          if [ "$$gate_token" = taken ]; then
          echo "slipway: another agent has the job, or it is over" >&2
          exit 27
          fi
          while [ "$$gate_id" -lt "$$gate_workers" ]; do
          gate_copy_env "$$gate_id" || exit
          gate_id=$$((gate_id + 1))
          done
          [ ! -f "$$gate_ticket/agent" ] || . "$$gate_ticket/agent"
          fi
          gate_watch_socket &
          gate_conduct &
          [ -z "$$SLIPWAY_AWAITS_TOKEN" ] || export BUILDKITE_AGENT_TOKEN="$$gate_token"
          unset SLIPWAY_AWAITS_TOKEN
          exec 7>&-
          gate_exec "$$@"
        - slipway-gate
        - /slipway
        - '2'
        - /workspace/buildkite.sock
        env:
        - name: BUILDKITE_AGENT_ENDPOINT
          value: THE-BUILDKITE/v3
        - name: BUILDKITE_AGENT_JOB_VERIFICATION_NO_SIGNATURE_BEHAVIOR
          value: warn
        - name: BUILDKITE_KUBERNETES_EXEC
          value: 'true'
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
          value: '2'
        - name: BUILDKITE_CANCEL_GRACE_PERIOD
          value: '60'
        - name: BUILDKITE_SIGNAL_GRACE_PERIOD_SECONDS
          value: '50'
        - name: BUILDKITE_CANCEL_SIGNAL_TIMEOUT
          value: 50s
        - name: BUILDKITE_CANCEL_CLEANUP_TIMEOUT
          value: 10s
        - name: SLIPWAY_AWAITS_TOKEN
          value: 'true'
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
          trap 'exit 143' TERM INT
          gate_dropped=$$({
          tr '\0\n' '\n\1' <"/proc/$$$$/environ" |
          LC_ALL=C sed -n "/^[A-Za-z_][A-Za-z0-9_]*=/d; s/'/'\\\\''/g; s/.*=.*/'&'/p" |
          tr '\n\1' ' \n'
          } 2>/dev/null)
          gate_exec() {
          eval "exec $${gate_dropped:+env -- $$gate_dropped} \"\$$@\""
          }
          gate_role=checkout gate_mirrors=
          if [ -d "$$SLIPWAY_GIT_MIRRORS" ]; then
          touch "$$SLIPWAY_GIT_MIRRORS" 2>/dev/null || gate_mirrors=read-only # BusyBox's -w does not see a read-only mount
          for gate_path in "$$SLIPWAY_GIT_MIRRORS" "$$SLIPWAY_GIT_MIRRORS"/* "$$SLIPWAY_GIT_MIRRORS"/*/FETCH_HEAD \
          "$$SLIPWAY_GIT_MIRRORS"/*/objects/*/ "$$SLIPWAY_GIT_MIRRORS"/*/refs/*/; do
          if [ -d "$$gate_path" ] && [ ! -r "$$gate_path" ]; then
          gate_mirrors=unreadable
          break
          fi
          [ ! -e "$$gate_path" ] || [ -w "$$gate_path" ] || gate_mirrors=read-only
          done
          [ -z "$$gate_mirrors" ] || echo "slipway: the git mirrors are $$gate_mirrors to this user, so they are not updated" >&2
          fi
          unset SLIPWAY_GIT_MIRRORS
          gate_share() {
          gate_owner=$${gate_writers%%:*}
          gate_candidates=$${gate_writers%% *}
          gate_candidates=$${gate_candidates#*:},
          for gate_writer in $$gate_writers; do
          [ "$${gate_writer%%:*}" = "$$gate_owner" ] || gate_owner=
          done
          [ -n "$$gate_owner" ] && chown -Rh -- "$$gate_owner:$${gate_candidates%%,*}" "$$1" && return
          while [ -n "$$gate_candidates" ]; do
          gate_group=$${gate_candidates%%,*} gate_candidates=$${gate_candidates#*,}
          for gate_writer in $$gate_writers; do
          case ,$${gate_writer#*:}, in *",$$gate_group,"*) ;; *) continue 2 ;; esac
          done
          chgrp -Rh -- "$$gate_group" "$$1" && chmod -R g=u "$$1" && return
          done
          chmod -R go=u "$$1"
          }
          gate_share_checkouts() {
          { read -r gate_workspace && read -r gate_builds && read -r gate_plugins; } <"$$1" || return
          for gate_path in "$${gate_builds:-$$gate_workspace/build}"/* "$${gate_plugins:-$$gate_workspace/plugins}"/*; do
          [ ! -d "$$gate_path" ] || gate_share "$$gate_path"
          done
          find "$$gate_workspace" -xdev -maxdepth 6 \( -path "$$gate_builds" -o -path "$$gate_plugins" \) -prune -o -name .git -prune -print |
          while read -r gate_path; do gate_share "$${gate_path%/.git}"; done
          } 2>/dev/null
          gate_find_cgroup() {
          while IFS=: read -r _ gate_controllers gate_path; do
          case ,$$gate_controllers, in
          ,,) gate_mount=/sys/fs/cgroup ;;
          *,$$1,*) gate_mount=/sys/fs/cgroup/$$1 ;;
          *) continue ;;
          esac
          for gate_cgroup in "$$gate_mount$$gate_path" "$$gate_mount"; do
          while read -r gate_pid; do
          [ "$$gate_pid" != $$$$ ] || return 0
          done <"$$gate_cgroup/cgroup.procs"
          done
          done </proc/self/cgroup
          gate_cgroup=/dev/null
          }
          gate_sample() {
          gate_cpu='' gate_periods='' gate_throttled='' gate_memory=''
          read -r gate_now _ </proc/uptime || exit
          gate_now=$$(($${gate_now%.*} * 1000 + 1$${gate_now#*.}0 - 1000)) # the 1 keeps 08 from being octal
          while read -r gate_key gate_value; do
          case $$gate_key in
          usage_usec) gate_cpu=$$gate_value ;;
          nr_periods) gate_periods=$$gate_value ;;
          nr_throttled) gate_throttled=$$gate_value && break ;;
          esac
          done <"$$gate_cpu_dir/cpu.stat"
          [ -n "$$gate_cpu" ] || { read -r gate_value <"$$gate_cpuacct_dir/cpuacct.usage" && gate_cpu=$$((gate_value / 1000)); }
          while read -r gate_key gate_value; do
          case $$gate_key in
          anon | total_rss) gate_memory=$$gate_value ;;
          shmem | total_shmem) [ -n "$$gate_memory" ] && gate_memory=$$((gate_memory + gate_value)) && break ;;
          esac
          done <"$$gate_memory_dir/memory.stat"
          }
          gate_measure() {
          exec 8>&- 9<&- >/dev/null 2>&1
          gate_file=$$1
          [ -w "$$gate_file" ] || exit
          gate_find_cgroup cpu && gate_cpu_dir=$$gate_cgroup
          gate_find_cgroup cpuacct && gate_cpuacct_dir=$$gate_cgroup
          gate_find_cgroup memory && gate_memory_dir=$$gate_cgroup
          gate_sample
          gate_start=$$gate_now gate_cpu0=$$gate_cpu gate_periods0=$$gate_periods gate_throttled0=$$gate_throttled
          gate_last=$$gate_now gate_window=$$gate_now gate_window_cpu=$$gate_cpu gate_mcores=0 gate_peak=0 gate_area=0
          set -- 0.03 0.07 0.15 0.25 0.25 0.25 0.25 0.25 0.25 0.4
          while sleep "$$1" || sleep 1; do
          [ $$# -eq 1 ] || shift
          gate_sample
          gate_ms=$$((gate_now - gate_start)) gate_kib=$$((gate_memory / 1024))
          gate_peak=$$((gate_kib > gate_peak ? gate_kib : gate_peak))
          gate_area=$$((gate_area + gate_kib * (gate_now - gate_last))) gate_last=$$gate_now
          if [ $$((gate_now - gate_window)) -ge 1000 ]; then
          gate_value=$$(((gate_cpu - gate_window_cpu) / (gate_now - gate_window)))
          gate_mcores=$$((gate_value > gate_mcores ? gate_value : gate_mcores))
          gate_window=$$gate_now gate_window_cpu=$$gate_cpu
          fi
          read -r gate_key _ <"$$gate_file"
          case $$gate_key in '' | slipway-usage/1) ;; *) exit ;; esac # the job has a message of its own
          gate_line="slipway-usage/1 ms=$$gate_ms cpu_us=$${gate_cpu:+$$((gate_cpu - gate_cpu0))} peak_mcores=$$gate_mcores"
          gate_line="$$gate_line periods=$${gate_periods:+$$((gate_periods - gate_periods0))} throttled=$$((gate_throttled - gate_throttled0))"
          printf '%-149s\n' "$$gate_line peak_kib=$$gate_peak mean_kib=$$((gate_area / (gate_ms ? gate_ms : 1)))" 1<>"$$gate_file"
          done
          }
          gate_fifo=$$1/$$2 gate_then=$$3 gate_usage=$$4
          shift 4
          until [ -p "$$gate_fifo.alive" ] && [ -p "$$gate_fifo.turn" ]; do
          mkfifo -m 666 "$$gate_fifo.turn" "$$gate_fifo.alive" 2>/dev/null || sleep 0.02 2>/dev/null
          done
          while read -r gate_key gate_first gate_rest; do
          case $$gate_key$$gate_first in
          Uid:*) gate_uid=$$gate_first ;;
          Gid:*) gate_groups=$$gate_first ;;
          Groups:*) for gate_group in $$gate_first $$gate_rest; do gate_groups=$$gate_groups,$$gate_group; done ;;
          CapEff:*[2367abef]) gate_role=$${gate_role:-superuser} ;; # CAP_DAC_OVERRIDE
          esac
          done </proc/self/status
          command exec 8>"$$gate_fifo.alive" 9<"$$gate_fifo.turn" || exit
          echo "$$gate_uid $$gate_groups $${gate_role:-user} $$gate_mirrors" >&8
          if ! read -r gate_users gate_writers <&9; then
          echo "slipway: the agent ended before this container's turn" >&2
          exit 1
          fi
          [ ! -f "$$gate_fifo.env" ] || . "$$gate_fifo.env"
          if [ "$$gate_users" = mixed ]; then
          printf '[include]\npath = %s\n[safe]\ndirectory = *\n' "$${GIT_CONFIG_SYSTEM:-/etc/gitconfig}" >"$$gate_fifo.gitconfig"
          export GIT_CONFIG_SYSTEM="$$gate_fifo.gitconfig"
          fi
          if [ "$$gate_usage" != - ]; then
          gate_measure "$$gate_usage" &
          gate_sampler=$$!
          fi
          [ "$$gate_role" = checkout ] || gate_writers=
          if [ "$$gate_then" = linger ] || [ -n "$$gate_writers$$gate_hold_seconds" ]; then
          trap gate_agent_ended=yes USR1
          {
          read -r _ <&9
          kill -USR1 $$$$
          kill -TERM 0
          } 8>&- &
          gate_watcher=$$!
          trap gate_signalled=yes TERM INT
          (gate_exec "$$@") 8>&- 9<&-
          gate_status=$$?
          [ -z "$$gate_hold_seconds" ] || gate_hold
          trap 'exit "$$gate_status"' TERM INT
          [ -z "$$gate_writers" ] || gate_share_checkouts "$$gate_fifo.paths"
          exec 8>&-
          [ "$$gate_then" != linger ] || read -r _ <&9
          exit "$$gate_status"
          fi
          {
          read -r _ <&9
          kill -TERM $$$$
          } &
          exec 8>&- 9<&-
          gate_exec "$$@"
        - slipway-gate
        - /slipway
        - '0'
        - exit
        - /dev/termination-log
        env:
        - name: BUILDKITE_BOOTSTRAP_PHASES
          value: plugin,checkout
        - name: BUILDKITE_SOCKETS_PATH
          value: /workspace/sockets/checkout
        - name: BUILDKITE_CONTAINER_ID
          value: '0'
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

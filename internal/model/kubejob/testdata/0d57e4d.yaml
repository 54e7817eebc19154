# Jobs as release 0d57e4d left them on a cluster, without their pod templates. Do not edit.
- metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/safe-to-evict: 'true'
      karpenter.sh/do-not-disrupt: 'false'
      slipway.ci/changed-by-step: '["container agent","container checkout"]'
      slipway.ci/flavor: spot
      slipway.ci/shape: c34f093c9643747424b9204ac1f040786b68e411b819d4820567b857fab70878
      slipway.ci/token: 'true'
      slipway.ci/warm: small
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: '2027-01-08T14:02:29Z'
    generation: 1
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: ''
    name: buildkite-warm-mr9wx9cqbk
    namespace: test-x2hg5
    resourceVersion: '287'
    uid: 3acee8a4-0602-4a2a-b778-5c1a8657762f
  spec:
    activeDeadlineSeconds: 3660
    backoffLimit: 0
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    suspend: false
    template:
      metadata: {}
      spec:
        containers: null
    ttlSecondsAfterFinished: 60
  status:
    active: 1
    ready: 0
    startTime: '2027-01-08T14:02:29Z'
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:43765/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/pipeline/builds/1
      buildkite.com/job-priority: '0'
      buildkite.com/job-url: https://buildkite.invalid/acme/pipeline/builds/1#803e5022-99ee-483f-974b-2ec098c9396f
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
      slipway.ci/wait: '{"kind":"Pulling","since":"2027-01-08T14:02:28.000850038Z","told":"Pulling ghcr.io/buildkite/agent:4.25.0.","toldAt":"2027-01-08T14:02:28.000850038Z","notices":1}'
      slipway.ci/workers: '["checkout","container-0"]'
    creationTimestamp: '2027-01-08T14:02:25Z'
    generation: 1
    labels:
      buildkite.com/job-uuid: 803e5022-99ee-483f-974b-2ec098c9396f
      slipway.ci/pipeline: pipeline
      slipway.ci/tenant: default
    name: buildkite-803e5022-99ee-483f-974b-2ec098c9396f
    namespace: test-x2hg5
    resourceVersion: '309'
    uid: 903a848e-0fb4-4212-8cec-4e022bcd96ac
  spec:
    activeDeadlineSeconds: 21600
    backoffLimit: 0
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    suspend: false
    template:
      metadata: {}
      spec:
        containers: null
  status:
    completionTime: '2027-01-08T14:02:33Z'
    conditions:
    - lastProbeTime: '2027-01-08T14:02:33Z'
      lastTransitionTime: '2027-01-08T14:02:33Z'
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: 'True'
      type: SuccessCriteriaMet
    - lastProbeTime: '2027-01-08T14:02:33Z'
      lastTransitionTime: '2027-01-08T14:02:33Z'
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: 'True'
      type: Complete
    ready: 0
    startTime: '2027-01-08T14:02:25Z'
    succeeded: 1
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:43765/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/shop/builds/1
      buildkite.com/job-priority: '3'
      buildkite.com/job-url: https://buildkite.invalid/acme/shop/builds/1#01a89e3f-0417-4a09-af51-f299302d1347
      buildkite.com/pipeline-slug: shop
      buildkite.com/step-key: warm
      cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
      karpenter.sh/do-not-disrupt: 'true'
      slipway.ci/attempt: '1'
      slipway.ci/changed-by-step: '["container agent","container checkout"]'
      slipway.ci/claimed-at: '2027-01-08T14:02:31.988749884Z'
      slipway.ci/demand: '[{"count":1,"requests":{"pods":"1"},"nodeSelector":{"kubernetes.io/os":"linux"},"tolerations":[{"key":"spot","operator":"Exists"}],"defaultCharge":{"cpu":"1"}}]'
      slipway.ci/flavor: spot
      slipway.ci/metering: '{"step":"warm"}'
      slipway.ci/outcome: closed
      slipway.ci/queue: kubernetes
      slipway.ci/reported-at: '2027-01-08T14:02:36.205561274Z'
      slipway.ci/saved: 1s
      slipway.ci/scheduled-at: '2027-01-08T14:02:31.84Z'
      slipway.ci/shape: c34f093c9643747424b9204ac1f040786b68e411b819d4820567b857fab70878
      slipway.ci/tags: '[]'
      slipway.ci/token: 'true'
      slipway.ci/warm: small
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: '2027-01-08T14:02:29Z'
    generation: 3
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: 01a89e3f-0417-4a09-af51-f299302d1347
      slipway.ci/pipeline: shop
      slipway.ci/tenant: web
    name: buildkite-warm-mr9wx9cqbk
    namespace: test-x2hg5
    resourceVersion: '362'
    uid: 3acee8a4-0602-4a2a-b778-5c1a8657762f
  spec:
    activeDeadlineSeconds: 21603
    backoffLimit: 0
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    suspend: false
    template:
      metadata: {}
      spec:
        containers: null
    ttlSecondsAfterFinished: 600
  status:
    completionTime: '2027-01-08T14:02:38Z'
    conditions:
    - lastProbeTime: '2027-01-08T14:02:38Z'
      lastTransitionTime: '2027-01-08T14:02:38Z'
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: 'True'
      type: SuccessCriteriaMet
    - lastProbeTime: '2027-01-08T14:02:38Z'
      lastTransitionTime: '2027-01-08T14:02:38Z'
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: 'True'
      type: Complete
    ready: 0
    startTime: '2027-01-08T14:02:29Z'
    succeeded: 1
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:43765/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/shop/builds/1
      buildkite.com/job-priority: '3'
      buildkite.com/job-url: https://buildkite.invalid/acme/shop/builds/1#28f36919-4fa3-49cf-b9bb-10f8e3ab5c26
      buildkite.com/pipeline-slug: shop
      buildkite.com/sidecar-0: db
      buildkite.com/step-key: cache
      cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
      karpenter.sh/do-not-disrupt: 'true'
      slipway.ci/attempt: '1'
      slipway.ci/cache-lease: '{"id":"PQUGQBF6SEKEQORPORGWRTOAAY","claim":"slipway-cache-38a63408bf82ed470bfac2fca20ccb33-v4qxfzcv","job":"buildkite-28f36919-4fa3-49cf-b9bb-10f8e3ab5c26","uuid":"28f36919-4fa3-49cf-b9bb-10f8e3ab5c26","since":"2027-01-08T14:02:34.979198855Z","branch":"main","step":"daa886c791da","new":true,"sidecars":["db"]}'
      slipway.ci/changed-by-step: '["container *"]'
      slipway.ci/demand: '[{"count":1,"requests":{"cpu":"20m","ephemeral-storage":"10Mi","memory":"64Mi","pods":"1"},"limits":{"memory":"256Mi"},"nodeSelector":{"kubernetes.io/os":"linux"},"tolerations":[{"key":"spot","operator":"Exists"}]}]'
      slipway.ci/flavor: spot
      slipway.ci/metering: '{"step":"cache"}'
      slipway.ci/outcome: closed
      slipway.ci/own-grace-period: 'true'
      slipway.ci/post-checkout-hook: |
        #!/bin/sh
        (
        cache_aside=${BUILDKITE_BUILD_CHECKOUT_PATH%/*}/.slipway
        cd "$BUILDKITE_BUILD_CHECKOUT_PATH" && [ -d "$cache_aside" ] && [ -d .git ] || exit 0
        ! git symbolic-ref --quiet HEAD >/dev/null || exit 0
        if [ -e "$cache_aside/reused" ]; then
        cache_tags=--prune-tags
        [ ! -e .git/shallow ] && [ "$(git config remote.origin.tagOpt)" != --no-tags ] || cache_tags=--prune
        git fetch --quiet --force --prune "$cache_tags" --no-recurse-submodules origin ||
        echo "slipway: the checkout's other branches and its tags may be out of date"
        git for-each-ref --format='delete %(refname)' refs/heads refs/stash | git update-ref --stdin
        if cache_default=$(git symbolic-ref --quiet --short refs/remotes/origin/HEAD); then
        git branch --quiet --track "${cache_default#origin/}" "$cache_default"
        fi
        fi
        rm -rf "$cache_aside/git" "$cache_aside/saving" && mkdir "$cache_aside/saving" || exit 0
        set --
        for cache_path in .git/*; do
        case ${cache_path##*/} in objects | lfs | modules | logs) ;; *) set -- "$@" "$cache_path" ;; esac
        done
        cp -pR "$@" "$cache_aside/saving/" && mv "$cache_aside/saving" "$cache_aside/git"
        ) || :
      slipway.ci/pre-checkout-hook: |
        #!/bin/sh
        (
        cache_aside=${BUILDKITE_BUILD_CHECKOUT_PATH%/*}/.slipway
        [ -d "$cache_aside" ] || exit 0
        cache_options=$(env | grep -E '^BUILDKITE_(REPO=|GIT_(CLONE|FETCH|LFS|SPARSE|SUBMODULE))' | sort | git hash-object --stdin)
        if [ -e "$cache_aside/reused" ] && [ "$cache_options" != "$(cat "$cache_aside/options")" ]; then
        rm -rf "$cache_aside/reused" "$BUILDKITE_BUILD_CHECKOUT_PATH" ||
        mv "$BUILDKITE_BUILD_CHECKOUT_PATH" "${cache_aside%/*}/discarded-$(date +%s)"
        fi
        echo "$cache_options" >"$cache_aside/options"
        ) || :
      slipway.ci/pre-command-hook: |
        #!/bin/sh
        cache_store=/slipway-cache/$(id -u 2>/dev/null)
        cache_checkout=$BUILDKITE_BUILD_CHECKOUT_PATH
        [ -d "$cache_checkout" ] || cache_checkout=$BUILDKITE_BUILD_PATH
        cache_aside=${cache_checkout%/*}/.slipway
        cache_skip() {
        printf 'slipway: %s is not cached, since %s\n' "$cache_path" "$1"
        }
        cache_make_way() {
        if [ -e "$1" ] && ! rmdir "$1" 2>/dev/null; then
        cache_skip "it holds files already; name a directory that the image and the repository leave empty"
        elif ! mkdir -p "${1%/*}/" 2>/dev/null; then
        cache_skip "${1%/*} cannot be made"
        else
        return 0
        fi
        return 1
        }
        cache_link() {
        case $(cd -P "$1" 2>/dev/null && pwd) in /slipway-cache/*) return ;; esac
        ! grep -qF " $1 " /proc/self/mountinfo 2>/dev/null || return 0
        cache_make_way "$1" || return
        { mkdir -p "$cache_store/$2" && ln -s "$cache_store/$2" "$1"; } 2>/dev/null || cache_skip "no link can be made there"
        }
        cache_move_back() {
        ! grep -qxF -e "$1" "$cache_aside/paths" 2>/dev/null || return 0
        cache_make_way "$cache_checkout/$1" || return
        echo "$1" >>"$cache_aside/paths"
        cache_kept=$cache_aside/path%$(echo "$1" | tr / %)
        [ ! -e "$cache_kept" ] || mv "$cache_kept" "$cache_checkout/$1"
        }
        cache_need_home() {
        ! { mkdir -p "$HOME" && touch "$HOME"; } 2>/dev/null || return 0
        export HOME="/slipway/home-${cache_store##*/}"
        mkdir -p "$HOME"
        echo "slipway: this user cannot write to its home directory, so HOME is now $HOME"
        }
        cache_put_in_place() {
        case $1 in
        '' | . | '~' | .git | .git/* | .. | ../* | */.. | */../*) cache_skip "it is not a directory that can be kept" ;;
        '~/'*) cache_need_home && cache_link "${HOME%/}/${1#??}" "home/${1#??}" ;;
        /*) cache_link "$1" "root$1" ;;
        *) if [ -d "$cache_aside" ]; then cache_move_back "$1"; else cache_link "$cache_checkout/$1" "checkout/$1"; fi ;;
        esac
        }
        [ ! -e /slipway-cache/.checking-out ] || rm -f /slipway-cache/.checking-out # see mirror.sh
        [ -z "$SLIPWAY_CACHE" ] || printf '%s\n' "$SLIPWAY_CACHE"
        cache_rest=$SLIPWAY_CACHE_PATHS,$BUILDKITE_AGENT_CACHE_PATHS,
        while [ -n "$cache_rest" ]; do
        cache_path=${cache_rest%%,*} cache_rest=${cache_rest#*,}
        cache_path=${cache_path#./}
        [ -z "$cache_path" ] || cache_put_in_place "${cache_path%/}"
        done
        :
      slipway.ci/preemptible: 'true'
      slipway.ci/queue: kubernetes
      slipway.ci/reported-at: '2027-01-08T14:02:48.425350813Z'
      slipway.ci/scheduled-at: '2027-01-08T14:02:34.869Z'
      slipway.ci/tags: '[]'
      slipway.ci/token: 'true'
      slipway.ci/wait: '{"kind":"Starting","since":"2027-01-08T14:02:42.304414646Z","told":"Pulling docker.io/library/busybox:1.36.","toldAt":"2027-01-08T14:02:41.759915866Z","notices":3}'
      slipway.ci/workers: '["checkout","container-0"]'
    creationTimestamp: '2027-01-08T14:02:35Z'
    generation: 2
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: 28f36919-4fa3-49cf-b9bb-10f8e3ab5c26
      slipway.ci/pipeline: shop
      slipway.ci/tenant: web
    name: buildkite-28f36919-4fa3-49cf-b9bb-10f8e3ab5c26
    namespace: test-x2hg5
    resourceVersion: '418'
    uid: 20d1e598-8c0f-4c7f-a3a0-306307f4ab7c
  spec:
    activeDeadlineSeconds: 21600
    backoffLimit: 0
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: Failed
    suspend: false
    template:
      metadata: {}
      spec:
        containers: null
    ttlSecondsAfterFinished: 600
  status:
    completionTime: '2027-01-08T14:02:52Z'
    conditions:
    - lastProbeTime: '2027-01-08T14:02:52Z'
      lastTransitionTime: '2027-01-08T14:02:52Z'
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: 'True'
      type: SuccessCriteriaMet
    - lastProbeTime: '2027-01-08T14:02:52Z'
      lastTransitionTime: '2027-01-08T14:02:52Z'
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: 'True'
      type: Complete
    ready: 0
    startTime: '2027-01-08T14:02:35Z'
    succeeded: 1
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:43765/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/shop/builds/1
      buildkite.com/job-priority: '3'
      buildkite.com/job-url: https://buildkite.invalid/acme/shop/builds/1#65d796dc-261c-439a-b208-195d3db20bdb
      buildkite.com/pipeline-slug: shop
      buildkite.com/sidecar-0: db
      buildkite.com/step-key: cache
      cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
      karpenter.sh/do-not-disrupt: 'true'
      slipway.ci/attempt: '1'
      slipway.ci/cache-lease: '{"id":"7MU2HULSJKIDVZ7QOK2O45WDPN","claim":"slipway-cache-38a63408bf82ed470bfac2fca20ccb33-v4qxfzcv","job":"buildkite-65d796dc-261c-439a-b208-195d3db20bdb","uuid":"65d796dc-261c-439a-b208-195d3db20bdb","since":"2027-01-08T14:02:52.669193222Z","branch":"main","step":"daa886c791da","sidecars":["db"]}'
      slipway.ci/changed-by-step: '["container *"]'
      slipway.ci/demand: '[{"count":1,"requests":{"cpu":"20m","ephemeral-storage":"10Mi","memory":"64Mi","pods":"1"},"limits":{"memory":"256Mi"},"nodeSelector":{"kubernetes.io/os":"linux"},"tolerations":[{"key":"spot","operator":"Exists"}]}]'
      slipway.ci/flavor: spot
      slipway.ci/metering: '{"step":"cache"}'
      slipway.ci/outcome: closed
      slipway.ci/own-grace-period: 'true'
      slipway.ci/post-checkout-hook: |
        #!/bin/sh
        (
        cache_aside=${BUILDKITE_BUILD_CHECKOUT_PATH%/*}/.slipway
        cd "$BUILDKITE_BUILD_CHECKOUT_PATH" && [ -d "$cache_aside" ] && [ -d .git ] || exit 0
        ! git symbolic-ref --quiet HEAD >/dev/null || exit 0
        if [ -e "$cache_aside/reused" ]; then
        cache_tags=--prune-tags
        [ ! -e .git/shallow ] && [ "$(git config remote.origin.tagOpt)" != --no-tags ] || cache_tags=--prune
        git fetch --quiet --force --prune "$cache_tags" --no-recurse-submodules origin ||
        echo "slipway: the checkout's other branches and its tags may be out of date"
        git for-each-ref --format='delete %(refname)' refs/heads refs/stash | git update-ref --stdin
        if cache_default=$(git symbolic-ref --quiet --short refs/remotes/origin/HEAD); then
        git branch --quiet --track "${cache_default#origin/}" "$cache_default"
        fi
        fi
        rm -rf "$cache_aside/git" "$cache_aside/saving" && mkdir "$cache_aside/saving" || exit 0
        set --
        for cache_path in .git/*; do
        case ${cache_path##*/} in objects | lfs | modules | logs) ;; *) set -- "$@" "$cache_path" ;; esac
        done
        cp -pR "$@" "$cache_aside/saving/" && mv "$cache_aside/saving" "$cache_aside/git"
        ) || :
      slipway.ci/pre-checkout-hook: |
        #!/bin/sh
        (
        cache_aside=${BUILDKITE_BUILD_CHECKOUT_PATH%/*}/.slipway
        [ -d "$cache_aside" ] || exit 0
        cache_options=$(env | grep -E '^BUILDKITE_(REPO=|GIT_(CLONE|FETCH|LFS|SPARSE|SUBMODULE))' | sort | git hash-object --stdin)
        if [ -e "$cache_aside/reused" ] && [ "$cache_options" != "$(cat "$cache_aside/options")" ]; then
        rm -rf "$cache_aside/reused" "$BUILDKITE_BUILD_CHECKOUT_PATH" ||
        mv "$BUILDKITE_BUILD_CHECKOUT_PATH" "${cache_aside%/*}/discarded-$(date +%s)"
        fi
        echo "$cache_options" >"$cache_aside/options"
        ) || :
      slipway.ci/pre-command-hook: |
        #!/bin/sh
        cache_store=/slipway-cache/$(id -u 2>/dev/null)
        cache_checkout=$BUILDKITE_BUILD_CHECKOUT_PATH
        [ -d "$cache_checkout" ] || cache_checkout=$BUILDKITE_BUILD_PATH
        cache_aside=${cache_checkout%/*}/.slipway
        cache_skip() {
        printf 'slipway: %s is not cached, since %s\n' "$cache_path" "$1"
        }
        cache_make_way() {
        if [ -e "$1" ] && ! rmdir "$1" 2>/dev/null; then
        cache_skip "it holds files already; name a directory that the image and the repository leave empty"
        elif ! mkdir -p "${1%/*}/" 2>/dev/null; then
        cache_skip "${1%/*} cannot be made"
        else
        return 0
        fi
        return 1
        }
        cache_link() {
        case $(cd -P "$1" 2>/dev/null && pwd) in /slipway-cache/*) return ;; esac
        ! grep -qF " $1 " /proc/self/mountinfo 2>/dev/null || return 0
        cache_make_way "$1" || return
        { mkdir -p "$cache_store/$2" && ln -s "$cache_store/$2" "$1"; } 2>/dev/null || cache_skip "no link can be made there"
        }
        cache_move_back() {
        ! grep -qxF -e "$1" "$cache_aside/paths" 2>/dev/null || return 0
        cache_make_way "$cache_checkout/$1" || return
        echo "$1" >>"$cache_aside/paths"
        cache_kept=$cache_aside/path%$(echo "$1" | tr / %)
        [ ! -e "$cache_kept" ] || mv "$cache_kept" "$cache_checkout/$1"
        }
        cache_need_home() {
        ! { mkdir -p "$HOME" && touch "$HOME"; } 2>/dev/null || return 0
        export HOME="/slipway/home-${cache_store##*/}"
        mkdir -p "$HOME"
        echo "slipway: this user cannot write to its home directory, so HOME is now $HOME"
        }
        cache_put_in_place() {
        case $1 in
        '' | . | '~' | .git | .git/* | .. | ../* | */.. | */../*) cache_skip "it is not a directory that can be kept" ;;
        '~/'*) cache_need_home && cache_link "${HOME%/}/${1#??}" "home/${1#??}" ;;
        /*) cache_link "$1" "root$1" ;;
        *) if [ -d "$cache_aside" ]; then cache_move_back "$1"; else cache_link "$cache_checkout/$1" "checkout/$1"; fi ;;
        esac
        }
        [ ! -e /slipway-cache/.checking-out ] || rm -f /slipway-cache/.checking-out # see mirror.sh
        [ -z "$SLIPWAY_CACHE" ] || printf '%s\n' "$SLIPWAY_CACHE"
        cache_rest=$SLIPWAY_CACHE_PATHS,$BUILDKITE_AGENT_CACHE_PATHS,
        while [ -n "$cache_rest" ]; do
        cache_path=${cache_rest%%,*} cache_rest=${cache_rest#*,}
        cache_path=${cache_path#./}
        [ -z "$cache_path" ] || cache_put_in_place "${cache_path%/}"
        done
        :
      slipway.ci/preemptible: 'true'
      slipway.ci/queue: kubernetes
      slipway.ci/reported-at: '2027-01-08T14:03:01.616087264Z'
      slipway.ci/scheduled-at: '2027-01-08T14:02:52.54Z'
      slipway.ci/tags: '[]'
      slipway.ci/token: 'true'
      slipway.ci/wait: '{"kind":"Starting","since":"2027-01-08T14:02:55.434376948Z","told":"Pulling docker.io/library/busybox:1.36.","toldAt":"2027-01-08T14:02:55.000932595Z","notices":1}'
      slipway.ci/workers: '["checkout","container-0"]'
    creationTimestamp: '2027-01-08T14:02:52Z'
    generation: 2
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: 65d796dc-261c-439a-b208-195d3db20bdb
      slipway.ci/pipeline: shop
      slipway.ci/tenant: web
    name: buildkite-65d796dc-261c-439a-b208-195d3db20bdb
    namespace: test-x2hg5
    resourceVersion: '469'
    uid: 10c5c6ea-d3fb-4029-baa6-c05799646fdf
  spec:
    activeDeadlineSeconds: 21600
    backoffLimit: 0
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: Failed
    suspend: false
    template:
      metadata: {}
      spec:
        containers: null
    ttlSecondsAfterFinished: 600
  status:
    completionTime: '2027-01-08T14:03:05Z'
    conditions:
    - lastProbeTime: '2027-01-08T14:03:05Z'
      lastTransitionTime: '2027-01-08T14:03:05Z'
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: 'True'
      type: SuccessCriteriaMet
    - lastProbeTime: '2027-01-08T14:03:05Z'
      lastTransitionTime: '2027-01-08T14:03:05Z'
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: 'True'
      type: Complete
    ready: 0
    startTime: '2027-01-08T14:02:52Z'
    succeeded: 1
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:43765/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/shop/builds/1
      buildkite.com/job-priority: '3'
      buildkite.com/job-url: https://buildkite.invalid/acme/shop/builds/1#5bc6366d-bb1a-476f-b8e1-b7c28beec52b
      buildkite.com/pipeline-slug: shop
      buildkite.com/sidecar-0: db
      buildkite.com/step-key: hold
      cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
      karpenter.sh/do-not-disrupt: 'true'
      slipway.ci/attempt: '1'
      slipway.ci/changed-by-step: '["container *"]'
      slipway.ci/demand: '[{"count":1,"requests":{"pods":"1"},"nodeSelector":{"kubernetes.io/os":"linux"},"tolerations":[{"key":"spot","operator":"Exists"}],"defaultCharge":{"cpu":"1"}}]'
      slipway.ci/flavor: spot
      slipway.ci/held-until: '2027-01-08T14:33:17Z'
      slipway.ci/hold: 30m0s
      slipway.ci/metering: '{"step":"hold"}'
      slipway.ci/outcome: closed
      slipway.ci/pre-command-hook: |
        #!/bin/sh
        (umask 077 && cat /proc/self/environ >"/slipway-hold/$BUILDKITE_CONTAINER_ID.env") || :
      slipway.ci/pre-exit-hook: |
        #!/bin/sh
        (umask 077 && cat /proc/self/environ >"/slipway-hold/$BUILDKITE_CONTAINER_ID.env") || :
        if [ "${BUILDKITE_COMMAND_EXIT_STATUS:-1}" != 0 ]; then
        printf 'slipway: unless the job was cancelled or there is no room, this container is held for %s. To get in: slipway shell %s -n %s\n' \
        "$SLIPWAY_HELD_FOR" "$BUILDKITE_JOB_ID" "$BUILDKITE_K8S_NAMESPACE"
        fi
      slipway.ci/queue: kubernetes
      slipway.ci/reported-at: '2027-01-08T14:03:21.612330468Z'
      slipway.ci/scheduled-at: '2027-01-08T14:03:05.575Z'
      slipway.ci/sidecars: '{"exits":{"db":1},"notices":5,"final":true}'
      slipway.ci/tags: '[]'
      slipway.ci/token: 'true'
      slipway.ci/wait: '{"kind":"Starting","since":"2027-01-08T14:03:08.500732948Z","told":"Pulling docker.io/library/busybox:1.36.","toldAt":"2027-01-08T14:03:08.000827034Z","notices":1}'
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: '2027-01-08T14:03:05Z'
    generation: 2
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: 5bc6366d-bb1a-476f-b8e1-b7c28beec52b
      slipway.ci/pipeline: shop
      slipway.ci/tenant: web
    name: buildkite-5bc6366d-bb1a-476f-b8e1-b7c28beec52b
    namespace: test-x2hg5
    resourceVersion: '525'
    uid: 638608b8-756e-4fca-bd56-181dbc0cc154
  spec:
    activeDeadlineSeconds: 23400
    backoffLimit: 0
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    suspend: false
    template:
      metadata: {}
      spec:
        containers: null
    ttlSecondsAfterFinished: 600
  status:
    active: 1
    ready: 0
    startTime: '2027-01-08T14:03:05Z'
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:43765/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/shop/builds/1
      buildkite.com/job-priority: '3'
      buildkite.com/job-url: https://buildkite.invalid/acme/shop/builds/1#6d6eea9b-4d17-4ac2-b0c3-8004155a62e9
      buildkite.com/pipeline-slug: shop
      buildkite.com/step-key: gang
      cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
      karpenter.sh/do-not-disrupt: 'true'
      slipway.ci/attempt: '1'
      slipway.ci/changed-by-step: '["container agent","container checkout"]'
      slipway.ci/company: '{"held":true,"members":2,"since":"2027-01-08T14:03:21.612Z"}'
      slipway.ci/demand: '[{"count":1,"requests":{"pods":"1"},"nodeSelector":{"kubernetes.io/os":"linux"},"tolerations":[{"key":"spot","operator":"Exists"}],"defaultCharge":{"cpu":"1"}}]'
      slipway.ci/flavor: spot
      slipway.ci/made: 'true'
      slipway.ci/metering: '{"step":"gang"}'
      slipway.ci/opened-at: '2027-01-08T14:03:23.78024869Z'
      slipway.ci/outcome: closed
      slipway.ci/queue: kubernetes
      slipway.ci/reported-at: '2027-01-08T14:03:26.857724242Z'
      slipway.ci/scheduled-at: '2027-01-08T14:03:21.612Z'
      slipway.ci/tags: '[]'
      slipway.ci/token: 'true'
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: '2027-01-08T14:03:21Z'
    generation: 2
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: 6d6eea9b-4d17-4ac2-b0c3-8004155a62e9
      slipway.ci/gang: gang-f994f7d136b7
      slipway.ci/pipeline: shop
      slipway.ci/round: a7e66678-3b83-49f6-98b9-17744ec62a5f
      slipway.ci/tenant: web
    name: buildkite-6d6eea9b-4d17-4ac2-b0c3-8004155a62e9
    namespace: test-x2hg5
    resourceVersion: '634'
    uid: 684e99a0-b78d-4e13-9e62-d42923c24255
  spec:
    activeDeadlineSeconds: 21600
    backoffLimit: 0
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    suspend: false
    template:
      metadata: {}
      spec:
        containers: null
    ttlSecondsAfterFinished: 600
  status:
    completionTime: '2027-01-08T14:03:29Z'
    conditions:
    - lastProbeTime: '2027-01-08T14:03:29Z'
      lastTransitionTime: '2027-01-08T14:03:29Z'
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: 'True'
      type: SuccessCriteriaMet
    - lastProbeTime: '2027-01-08T14:03:29Z'
      lastTransitionTime: '2027-01-08T14:03:29Z'
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: 'True'
      type: Complete
    ready: 0
    startTime: '2027-01-08T14:03:21Z'
    succeeded: 1
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:43765/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/shop/builds/1
      buildkite.com/job-priority: '3'
      buildkite.com/job-url: https://buildkite.invalid/acme/shop/builds/1#f075b90d-c9c2-4103-bbaa-4bdea748b634
      buildkite.com/pipeline-slug: shop
      buildkite.com/step-key: gang
      cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
      karpenter.sh/do-not-disrupt: 'true'
      slipway.ci/attempt: '1'
      slipway.ci/changed-by-step: '["container agent","container checkout"]'
      slipway.ci/company: '{"held":true,"members":2,"rank":1,"since":"2027-01-08T14:03:21.612Z"}'
      slipway.ci/demand: '[{"count":1,"requests":{"pods":"1"},"nodeSelector":{"kubernetes.io/os":"linux"},"tolerations":[{"key":"spot","operator":"Exists"}],"defaultCharge":{"cpu":"1"}}]'
      slipway.ci/flavor: spot
      slipway.ci/made: 'true'
      slipway.ci/metering: '{"step":"gang"}'
      slipway.ci/opened-at: '2027-01-08T14:03:23.780208375Z'
      slipway.ci/outcome: closed
      slipway.ci/queue: kubernetes
      slipway.ci/reported-at: '2027-01-08T14:03:26.759374938Z'
      slipway.ci/scheduled-at: '2027-01-08T14:03:21.612Z'
      slipway.ci/tags: '[]'
      slipway.ci/token: 'true'
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: '2027-01-08T14:03:21Z'
    generation: 2
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: f075b90d-c9c2-4103-bbaa-4bdea748b634
      slipway.ci/gang: gang-f994f7d136b7
      slipway.ci/pipeline: shop
      slipway.ci/round: a7e66678-3b83-49f6-98b9-17744ec62a5f
      slipway.ci/tenant: web
    name: buildkite-f075b90d-c9c2-4103-bbaa-4bdea748b634
    namespace: test-x2hg5
    resourceVersion: '631'
    uid: d2255bf0-af70-4ca2-8241-4beb0e8d2531
  spec:
    activeDeadlineSeconds: 21600
    backoffLimit: 0
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    suspend: false
    template:
      metadata: {}
      spec:
        containers: null
    ttlSecondsAfterFinished: 600
  status:
    completionTime: '2027-01-08T14:03:29Z'
    conditions:
    - lastProbeTime: '2027-01-08T14:03:29Z'
      lastTransitionTime: '2027-01-08T14:03:29Z'
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: 'True'
      type: SuccessCriteriaMet
    - lastProbeTime: '2027-01-08T14:03:29Z'
      lastTransitionTime: '2027-01-08T14:03:29Z'
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: 'True'
      type: Complete
    ready: 0
    startTime: '2027-01-08T14:03:21Z'
    succeeded: 1
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:43765/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/shop/builds/1
      buildkite.com/job-priority: '3'
      buildkite.com/job-url: https://buildkite.invalid/acme/shop/builds/1#3d0c20d0-4553-46c8-bd49-212c12771574
      buildkite.com/pipeline-slug: shop
      buildkite.com/step-key: objects
      cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
      karpenter.sh/do-not-disrupt: 'true'
      slipway.ci/attempt: '1'
      slipway.ci/cache-lease: '{"id":"F5KUDKTC6UM7GHE3IIXTAHA2FZ","claim":"slipway-cache-f8d029bfadedcb9465b9f399f09511e5-vm8bs2rj","job":"buildkite-3d0c20d0-4553-46c8-bd49-212c12771574","uuid":"3d0c20d0-4553-46c8-bd49-212c12771574","since":"2027-01-08T14:03:25.855985788Z","branch":"main","step":"ac7f834153da","new":true}'
      slipway.ci/changed-by-step: '["container agent","container container-0"]'
      slipway.ci/checkout-in: container-0
      slipway.ci/company: '{"held":true,"kinds":["Deployment"],"awaited":["Deployment/web-a9893e743b"],"members":1}'
      slipway.ci/demand: '[{"count":1,"requests":{"pods":"1"},"nodeSelector":{"kubernetes.io/os":"linux"},"tolerations":[{"key":"spot","operator":"Exists"}],"defaultCharge":{"cpu":"1"}},{"count":1,"requests":{"cpu":"10m","pods":"1"},"nodeSelector":{"kubernetes.io/os":"linux"},"tolerations":[{"key":"spot","operator":"Exists"}]}]'
      slipway.ci/flavor: spot
      slipway.ci/made: 'true'
      slipway.ci/metering: '{"step":"objects","dependents":{"cpu":"10m"}}'
      slipway.ci/opened-at: '2027-01-08T14:03:31.697698093Z'
      slipway.ci/outcome: closed
      slipway.ci/queue: kubernetes
      slipway.ci/reported-at: '2027-01-08T14:03:35.864872339Z'
      slipway.ci/scheduled-at: '2027-01-08T14:03:25.726Z'
      slipway.ci/tags: '[]'
      slipway.ci/token: 'true'
      slipway.ci/wait: '{"kind":"Pulling","since":"2027-01-08T14:03:30.572008661Z","told":"Waiting for node sandbox to start the pod.","toldAt":"2027-01-08T14:03:29.985111663Z","notices":2}'
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: '2027-01-08T14:03:25Z'
    generation: 2
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: 3d0c20d0-4553-46c8-bd49-212c12771574
      slipway.ci/owned-by: 3d0c20d0-4553-46c8-bd49-212c12771574
      slipway.ci/pipeline: shop
      slipway.ci/round: 0deaeb81-2746-43b4-84b7-cda47bc63b25
      slipway.ci/tenant: web
    name: buildkite-3d0c20d0-4553-46c8-bd49-212c12771574
    namespace: test-x2hg5
    resourceVersion: '701'
    uid: 77c17755-772e-4256-b623-cd04c9cd0ccb
  spec:
    activeDeadlineSeconds: 21600
    backoffLimit: 0
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: Failed
    suspend: false
    template:
      metadata: {}
      spec:
        containers: null
    ttlSecondsAfterFinished: 600
  status:
    completionTime: '2027-01-08T14:03:38Z'
    conditions:
    - lastProbeTime: '2027-01-08T14:03:38Z'
      lastTransitionTime: '2027-01-08T14:03:38Z'
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: 'True'
      type: SuccessCriteriaMet
    - lastProbeTime: '2027-01-08T14:03:38Z'
      lastTransitionTime: '2027-01-08T14:03:38Z'
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: 'True'
      type: Complete
    ready: 0
    startTime: '2027-01-08T14:03:25Z'
    succeeded: 1
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:43765/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/shop/builds/1
      buildkite.com/job-priority: '3'
      buildkite.com/job-url: https://buildkite.invalid/acme/shop/builds/1#d32a26d4-b3ea-4bce-b31b-6b0a2b9766ba
      buildkite.com/pipeline-slug: shop
      buildkite.com/step-key: lost
      cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
      karpenter.sh/do-not-disrupt: 'true'
      slipway.ci/attempt: '1'
      slipway.ci/changed-by-step: '["container *"]'
      slipway.ci/demand: '[{"count":1,"requests":{"pods":"1"},"nodeSelector":{"kubernetes.io/os":"linux"},"tolerations":[{"key":"spot","operator":"Exists"}],"defaultCharge":{"cpu":"1"}}]'
      slipway.ci/flavor: spot
      slipway.ci/metering: '{"step":"lost"}'
      slipway.ci/outcome: replaced
      slipway.ci/queue: kubernetes
      slipway.ci/reported-at: '2027-01-08T14:03:51.95184321Z'
      slipway.ci/scheduled-at: '2027-01-08T14:03:34.077Z'
      slipway.ci/tags: '[]'
      slipway.ci/token: 'true'
      slipway.ci/wait: '{"kind":"Starting","since":"2027-01-08T14:03:37.766377991Z","told":"Pulling docker.io/library/busybox:1.36.","toldAt":"2027-01-08T14:03:37.000150959Z","notices":1}'
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: '2027-01-08T14:03:34Z'
    generation: 2
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: d32a26d4-b3ea-4bce-b31b-6b0a2b9766ba
      slipway.ci/pipeline: shop
      slipway.ci/tenant: web
    name: buildkite-d32a26d4-b3ea-4bce-b31b-6b0a2b9766ba
    namespace: test-x2hg5
    resourceVersion: '731'
    uid: 5dfefdd9-381f-403f-9b3c-8bc467976521
  spec:
    activeDeadlineSeconds: 21600
    backoffLimit: 0
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    suspend: false
    template:
      metadata: {}
      spec:
        containers: null
    ttlSecondsAfterFinished: 600
  status:
    conditions:
    - lastProbeTime: '2027-01-08T14:03:38Z'
      lastTransitionTime: '2027-01-08T14:03:38Z'
      message: Job has reached the specified backoff limit
      reason: BackoffLimitExceeded
      status: 'True'
      type: FailureTarget
    - lastProbeTime: '2027-01-08T14:03:52Z'
      lastTransitionTime: '2027-01-08T14:03:52Z'
      message: Job has reached the specified backoff limit
      reason: BackoffLimitExceeded
      status: 'True'
      type: Failed
    failed: 1
    ready: 0
    startTime: '2027-01-08T14:03:34Z'
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:43765/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/shop/builds/1
      buildkite.com/job-priority: '3'
      buildkite.com/job-url: https://buildkite.invalid/acme/shop/builds/1#d32a26d4-b3ea-4bce-b31b-6b0a2b9766ba
      buildkite.com/pipeline-slug: shop
      buildkite.com/step-key: lost
      cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
      karpenter.sh/do-not-disrupt: 'true'
      slipway.ci/attempt: '2'
      slipway.ci/changed-by-step: '["container *"]'
      slipway.ci/demand: '[{"count":1,"requests":{"pods":"1"},"nodeSelector":{"kubernetes.io/os":"linux"},"tolerations":[{"key":"spot","operator":"Exists"}],"defaultCharge":{"cpu":"1"}}]'
      slipway.ci/flavor: spot
      slipway.ci/history: '{"losses":1,"notices":2,"since":"2027-01-08T14:03:34Z"}'
      slipway.ci/metering: '{"step":"lost"}'
      slipway.ci/outcome: failed
      slipway.ci/queue: kubernetes
      slipway.ci/reported-at: '2027-01-08T14:04:12.288708684Z'
      slipway.ci/scheduled-at: '2027-01-08T14:03:34.077Z'
      slipway.ci/tags: '[]'
      slipway.ci/token: 'true'
      slipway.ci/wait: '{"kind":"Starting","since":"2027-01-08T14:03:55.879209868Z","told":"Waiting for node sandbox to start the pod.","toldAt":"2027-01-08T14:04:09.936364084Z","notices":3}'
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: '2027-01-08T14:03:52Z'
    generation: 2
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: d32a26d4-b3ea-4bce-b31b-6b0a2b9766ba
      slipway.ci/pipeline: shop
      slipway.ci/tenant: web
    name: buildkite-d32a26d4-b3ea-4bce-b31b-6b0a2b9766ba-2
    namespace: test-x2hg5
    resourceVersion: '773'
    uid: 949206dc-2b4e-4f3b-a29c-b736023055ae
  spec:
    activeDeadlineSeconds: 21600
    backoffLimit: 0
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    suspend: false
    template:
      metadata: {}
      spec:
        containers: null
    ttlSecondsAfterFinished: 600
  status:
    conditions:
    - lastProbeTime: '2027-01-08T14:04:12Z'
      lastTransitionTime: '2027-01-08T14:04:12Z'
      message: Job has reached the specified backoff limit
      reason: BackoffLimitExceeded
      status: 'True'
      type: FailureTarget
    - lastProbeTime: '2027-01-08T14:04:12Z'
      lastTransitionTime: '2027-01-08T14:04:12Z'
      message: Job has reached the specified backoff limit
      reason: BackoffLimitExceeded
      status: 'True'
      type: Failed
    failed: 1
    ready: 0
    startTime: '2027-01-08T14:03:52Z'
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:33691/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/shop/builds/1
      buildkite.com/job-priority: '0'
      buildkite.com/job-url: https://buildkite.invalid/acme/shop/builds/1#c56481dc-db0a-499a-b730-b21a250268ec
      buildkite.com/pipeline-slug: shop
      buildkite.com/step-key: missing-secret
      cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'
      karpenter.sh/do-not-disrupt: 'true'
      slipway.ci/attempt: '1'
      slipway.ci/cause: '{"kind":"MissingObject","message":"Container container-0 cannot be created: secret \"missing\" not found.","advice":"Create it in the namespace of the Jobs, or correct its name in the step.","part":{"kind":"secret","name":"missing"}}'
      slipway.ci/changed-by-step: '["container container-0"]'
      slipway.ci/metering: '{"step":"missing-secret"}'
      slipway.ci/outcome: failed
      slipway.ci/queue: kubernetes
      slipway.ci/reported-at: '2027-01-08T14:06:15.157534786Z'
      slipway.ci/scheduled-at: '2027-01-08T14:06:11.351Z'
      slipway.ci/tags: '[]'
      slipway.ci/token: 'true'
      slipway.ci/wait: '{"kind":"MissingObject","since":"2027-01-08T14:06:12.774930561Z","told":"Container container-0 cannot be created: secret \"missing\" not found.","toldAt":"2027-01-08T14:06:12.774930561Z","notices":1}'
      slipway.ci/workers: '["checkout","container-0"]'
    creationTimestamp: '2027-01-08T14:06:11Z'
    generation: 3
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: c56481dc-db0a-499a-b730-b21a250268ec
      slipway.ci/pipeline: shop
      slipway.ci/tenant: default
    name: buildkite-c56481dc-db0a-499a-b730-b21a250268ec
    namespace: test-vsnn4
    resourceVersion: '301'
    uid: ffe7cac5-57b9-4fc9-9730-89838412c765
  spec:
    activeDeadlineSeconds: 1
    backoffLimit: 0
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    suspend: false
    template:
      metadata: {}
      spec:
        containers: null
    ttlSecondsAfterFinished: 600
  status:
    conditions:
    - lastProbeTime: '2027-01-08T14:06:13Z'
      lastTransitionTime: '2027-01-08T14:06:13Z'
      message: Job was active longer than specified deadline
      reason: DeadlineExceeded
      status: 'True'
      type: FailureTarget
    - lastProbeTime: '2027-01-08T14:06:16Z'
      lastTransitionTime: '2027-01-08T14:06:16Z'
      message: Job was active longer than specified deadline
      reason: DeadlineExceeded
      status: 'True'
      type: Failed
    failed: 1
    ready: 0
    startTime: '2027-01-08T14:06:11Z'
    terminating: 0
    uncountedTerminatedPods: {}

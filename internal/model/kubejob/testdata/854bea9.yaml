# Jobs as release 854bea9 left them on a cluster, without their pod templates. Do not edit.
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:42641/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/web/builds/7
      buildkite.com/job-priority: "3"
      buildkite.com/job-url: https://buildkite.invalid/acme/web/builds/7#30d89556-4c71-455b-8d8c-3d360c2ae497
      buildkite.com/pipeline-slug: web
      buildkite.com/step-key: ""
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      karpenter.sh/do-not-disrupt: "true"
      slipway.ci/attempt: "1"
      slipway.ci/company: '{"held":true,"kinds":["ConfigMap"],"members":2,"since":"2026-12-29T20:44:04.485Z"}'
      slipway.ci/demand: '[{"count":1,"requests":{"pods":"1"}}]'
      slipway.ci/flavor: any
      slipway.ci/made: "true"
      slipway.ci/opened-at: "2026-12-29T20:44:06.332852642Z"
      slipway.ci/preemptible: "true"
      slipway.ci/queue: kubernetes
      slipway.ci/scheduled-at: "2026-12-29T20:44:04.485Z"
      slipway.ci/tags: '[]'
      slipway.ci/token: "true"
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: "2026-12-29T20:44:04Z"
    generation: 1
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: 30d89556-4c71-455b-8d8c-3d360c2ae497
      slipway.ci/gang: gang-9f6fd6b37d5c
      slipway.ci/owned-by: 30d89556-4c71-455b-8d8c-3d360c2ae497
      slipway.ci/round: d80863c4-4122-42da-883f-63197da01bc2
    name: buildkite-30d89556-4c71-455b-8d8c-3d360c2ae497
    namespace: buildkite
    resourceVersion: "356"
    uid: 393a316d-557f-49d9-b204-3dd8ad80c9b2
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
    active: 1
    ready: 1
    startTime: "2026-12-29T20:44:04Z"
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:42641/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/web/builds/7
      buildkite.com/job-priority: "3"
      buildkite.com/job-url: https://buildkite.invalid/acme/web/builds/7#31b851e4-7d77-4790-81d8-b41d9899b687
      buildkite.com/pipeline-slug: web
      buildkite.com/step-key: ""
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      karpenter.sh/do-not-disrupt: "true"
      slipway.ci/attempt: "1"
      slipway.ci/cause: '{"kind":"MissingObject","message":"Container container-0
        cannot be created: secret \"none\" not found.","advice":"Create it in the
        namespace of the Jobs, or correct its name in the step."}'
      slipway.ci/demand: '[{"count":1,"requests":{"pods":"1"}}]'
      slipway.ci/flavor: any
      slipway.ci/outcome: failed
      slipway.ci/queue: kubernetes
      slipway.ci/scheduled-at: "2026-12-29T20:44:07.503Z"
      slipway.ci/tags: '[]'
      slipway.ci/token: "true"
      slipway.ci/wait: '{"kind":"MissingObject","since":"2026-12-29T20:44:08.337038987Z","told":"Container
        container-0 cannot be created: secret \"none\" not found.","toldAt":"2026-12-29T20:44:08.337038987Z","notices":1}'
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: "2026-12-29T20:44:07Z"
    generation: 3
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: 31b851e4-7d77-4790-81d8-b41d9899b687
    name: buildkite-31b851e4-7d77-4790-81d8-b41d9899b687
    namespace: buildkite
    resourceVersion: "415"
    uid: bb3f52be-fcec-453a-917c-dfab6ee1a03b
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
    - lastProbeTime: "2026-12-29T20:44:09Z"
      lastTransitionTime: "2026-12-29T20:44:09Z"
      message: Job was active longer than specified deadline
      reason: DeadlineExceeded
      status: "True"
      type: FailureTarget
    - lastProbeTime: "2026-12-29T20:44:10Z"
      lastTransitionTime: "2026-12-29T20:44:10Z"
      message: Job was active longer than specified deadline
      reason: DeadlineExceeded
      status: "True"
      type: Failed
    failed: 1
    ready: 0
    startTime: "2026-12-29T20:44:07Z"
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:42641/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/web/builds/7
      buildkite.com/job-priority: "3"
      buildkite.com/job-url: https://buildkite.invalid/acme/web/builds/7#65a9ec3f-a39f-4843-9fda-bf21f5bfc496
      buildkite.com/pipeline-slug: web
      buildkite.com/step-key: ""
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      karpenter.sh/do-not-disrupt: "true"
      slipway.ci/attempt: "1"
      slipway.ci/demand: '[{"count":1,"requests":{"pods":"1"},"nodeSelector":{"pool":"none"}}]'
      slipway.ci/flavor: any
      slipway.ci/outcome: replaced
      slipway.ci/queue: kubernetes
      slipway.ci/scheduled-at: "2026-12-29T20:44:10.441Z"
      slipway.ci/tags: '[]'
      slipway.ci/token: "true"
      slipway.ci/wait: '{"kind":"Unschedulable","since":"2026-12-29T20:44:10.48811975Z","told":"Waiting
        for a node: node(s) didn''t match Pod''s node affinity/selector.","toldAt":"2026-12-29T20:44:10.48811975Z","notices":1}'
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: "2026-12-29T20:44:10Z"
    generation: 2
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: 65a9ec3f-a39f-4843-9fda-bf21f5bfc496
    name: buildkite-65a9ec3f-a39f-4843-9fda-bf21f5bfc496
    namespace: buildkite
    resourceVersion: "437"
    uid: 1a9f0e6e-3407-46c5-a315-12cd786f8643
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
    - lastProbeTime: "2026-12-29T20:44:11Z"
      lastTransitionTime: "2026-12-29T20:44:11Z"
      message: Job has reached the specified backoff limit
      reason: BackoffLimitExceeded
      status: "True"
      type: FailureTarget
    - lastProbeTime: "2026-12-29T20:44:12Z"
      lastTransitionTime: "2026-12-29T20:44:12Z"
      message: Job has reached the specified backoff limit
      reason: BackoffLimitExceeded
      status: "True"
      type: Failed
    failed: 1
    ready: 0
    startTime: "2026-12-29T20:44:10Z"
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:42641/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/web/builds/7
      buildkite.com/job-priority: "3"
      buildkite.com/job-url: https://buildkite.invalid/acme/web/builds/7#65a9ec3f-a39f-4843-9fda-bf21f5bfc496
      buildkite.com/pipeline-slug: web
      buildkite.com/step-key: ""
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      karpenter.sh/do-not-disrupt: "true"
      slipway.ci/attempt: "2"
      slipway.ci/demand: '[{"count":1,"requests":{"pods":"1"},"nodeSelector":{"pool":"none"}}]'
      slipway.ci/flavor: any
      slipway.ci/history: '{"losses":1,"notices":2,"since":"2026-12-29T20:44:10Z"}'
      slipway.ci/queue: kubernetes
      slipway.ci/scheduled-at: "2026-12-29T20:44:10.441Z"
      slipway.ci/tags: '[]'
      slipway.ci/token: "true"
      slipway.ci/wait: '{"kind":"Unschedulable","since":"2026-12-29T20:44:12.530471818Z","told":"Waiting
        for a node: node(s) didn''t match Pod''s node affinity/selector.","toldAt":"2026-12-29T20:44:12.530471818Z","notices":1}'
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: "2026-12-29T20:44:12Z"
    generation: 1
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: 65a9ec3f-a39f-4843-9fda-bf21f5bfc496
    name: buildkite-65a9ec3f-a39f-4843-9fda-bf21f5bfc496-2
    namespace: buildkite
    resourceVersion: "443"
    uid: a7bb89e6-63df-43d1-a4ba-fa406b2f386f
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
    active: 1
    ready: 0
    startTime: "2026-12-29T20:44:12Z"
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:42641/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/web/builds/7
      buildkite.com/job-priority: "3"
      buildkite.com/job-url: https://buildkite.invalid/acme/web/builds/7#d960a954-2747-481f-b298-e4cc6fe429f7
      buildkite.com/pipeline-slug: web
      buildkite.com/step-key: ""
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      karpenter.sh/do-not-disrupt: "true"
      slipway.ci/attempt: "1"
      slipway.ci/company: '{"held":true,"kinds":["ConfigMap"],"members":2,"rank":1,"since":"2026-12-29T20:44:04.485Z"}'
      slipway.ci/demand: '[{"count":1,"requests":{"pods":"1"}}]'
      slipway.ci/flavor: any
      slipway.ci/made: "true"
      slipway.ci/opened-at: "2026-12-29T20:44:06.33277141Z"
      slipway.ci/preemptible: "true"
      slipway.ci/queue: kubernetes
      slipway.ci/scheduled-at: "2026-12-29T20:44:04.485Z"
      slipway.ci/tags: '[]'
      slipway.ci/token: "true"
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: "2026-12-29T20:44:04Z"
    generation: 1
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: d960a954-2747-481f-b298-e4cc6fe429f7
      slipway.ci/gang: gang-9f6fd6b37d5c
      slipway.ci/owned-by: d960a954-2747-481f-b298-e4cc6fe429f7
      slipway.ci/round: d80863c4-4122-42da-883f-63197da01bc2
    name: buildkite-d960a954-2747-481f-b298-e4cc6fe429f7
    namespace: buildkite
    resourceVersion: "362"
    uid: 03458142-a670-4ad9-81bd-ed5ab36e2106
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
    active: 1
    ready: 1
    startTime: "2026-12-29T20:44:04Z"
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
      karpenter.sh/do-not-disrupt: "false"
      slipway.ci/shape: c7d9d9b63cfad616104086ac925f2b2532db702cef5b280181f845155b52409c
      slipway.ci/token: "true"
      slipway.ci/warm: default
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: "2026-12-29T20:44:05Z"
    generation: 1
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: ""
    name: buildkite-warm-9t9gcx8cww
    namespace: buildkite
    resourceVersion: "361"
    uid: 7bb7f9c1-8001-4b3c-883d-61a9ff9b4fe9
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
    ready: 1
    startTime: "2026-12-29T20:44:05Z"
    terminating: 0
    uncountedTerminatedPods: {}
- metadata:
    annotations:
      buildkite.com/build-branch: main
      buildkite.com/build-repo: http://10.88.0.1:42641/repo.git
      buildkite.com/build-url: https://buildkite.invalid/acme/web/builds/7
      buildkite.com/job-priority: "3"
      buildkite.com/job-url: https://buildkite.invalid/acme/web/builds/7#ed716430-7fff-4172-b3c9-7835b0682d5d
      buildkite.com/pipeline-slug: web
      buildkite.com/step-key: ""
      cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
      karpenter.sh/do-not-disrupt: "true"
      slipway.ci/attempt: "1"
      slipway.ci/claimed-at: "2026-12-29T20:44:03.866020119Z"
      slipway.ci/demand: '[{"count":1,"requests":{"pods":"1"}}]'
      slipway.ci/flavor: any
      slipway.ci/queue: kubernetes
      slipway.ci/scheduled-at: "2026-12-29T20:44:03.71Z"
      slipway.ci/shape: c7d9d9b63cfad616104086ac925f2b2532db702cef5b280181f845155b52409c
      slipway.ci/tags: '[]'
      slipway.ci/token: "true"
      slipway.ci/warm: default
      slipway.ci/workers: '["container-0"]'
    creationTimestamp: "2026-12-29T20:44:02Z"
    generation: 2
    labels:
      buildkite.com/controller-id: ci
      buildkite.com/job-uuid: ed716430-7fff-4172-b3c9-7835b0682d5d
    name: buildkite-warm-z4628rxzws
    namespace: buildkite
    resourceVersion: "293"
    uid: 3b539f5e-0cd1-48c7-9bf6-fec0213a3458
  spec:
    activeDeadlineSeconds: 21602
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
    active: 1
    ready: 1
    startTime: "2026-12-29T20:44:02Z"
    terminating: 0
    uncountedTerminatedPods: {}

# Cache claims as release 0d57e4d wrote them on a cluster, once for each state: new, released and leased again. Do not edit.
- metadata:
    annotations:
      pv.kubernetes.io/bind-completed: 'yes'
      pv.kubernetes.io/bound-by-controller: 'yes'
      slipway.ci/cache-lease: '{"id":"PQUGQBF6SEKEQORPORGWRTOAAY","claim":"slipway-cache-38a63408bf82ed470bfac2fca20ccb33-v4qxfzcv","job":"buildkite-28f36919-4fa3-49cf-b9bb-10f8e3ab5c26","uuid":"28f36919-4fa3-49cf-b9bb-10f8e3ab5c26","since":"2027-01-08T14:02:34.979198855Z","branch":"main","step":"daa886c791da","new":true,"sidecars":["db"]}'
      slipway.ci/cache-owner: '{"pipeline":"shop","trust":"trusted","name":"go"}'
      volume.beta.kubernetes.io/storage-provisioner: rancher.io/local-path
      volume.kubernetes.io/selected-node: sandbox
      volume.kubernetes.io/storage-provisioner: rancher.io/local-path
    creationTimestamp: '2027-01-08T14:02:34Z'
    finalizers:
    - kubernetes.io/pvc-protection
    labels:
      slipway.ci/cache-scope: ci
    name: slipway-cache-38a63408bf82ed470bfac2fca20ccb33-v4qxfzcv
    namespace: test-x2hg5
    resourceVersion: '359'
    uid: 9bd55341-0b94-40b9-914e-2282a8d8e839
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 64Mi
    storageClassName: directories
    volumeMode: Filesystem
    volumeName: pvc-9bd55341-0b94-40b9-914e-2282a8d8e839
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 64Mi
    phase: Bound
- metadata:
    annotations:
      pv.kubernetes.io/bind-completed: 'yes'
      pv.kubernetes.io/bound-by-controller: 'yes'
      slipway.ci/cache-last-use: '{"endedAt":"2027-01-08T14:02:52.455788378Z","branch":"main","step":"daa886c791da"}'
      slipway.ci/cache-lease: ''
      slipway.ci/cache-owner: '{"pipeline":"shop","trust":"trusted","name":"go"}'
      slipway.ci/cache-unreached: '0'
      volume.beta.kubernetes.io/storage-provisioner: rancher.io/local-path
      volume.kubernetes.io/selected-node: sandbox
      volume.kubernetes.io/storage-provisioner: rancher.io/local-path
    creationTimestamp: '2027-01-08T14:02:34Z'
    finalizers:
    - kubernetes.io/pvc-protection
    labels:
      slipway.ci/cache-scope: ci
    name: slipway-cache-38a63408bf82ed470bfac2fca20ccb33-v4qxfzcv
    namespace: test-x2hg5
    resourceVersion: '419'
    uid: 9bd55341-0b94-40b9-914e-2282a8d8e839
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 64Mi
    storageClassName: directories
    volumeMode: Filesystem
    volumeName: pvc-9bd55341-0b94-40b9-914e-2282a8d8e839
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 64Mi
    phase: Bound
- metadata:
    annotations:
      pv.kubernetes.io/bind-completed: 'yes'
      pv.kubernetes.io/bound-by-controller: 'yes'
      slipway.ci/cache-last-use: '{"endedAt":"2027-01-08T14:02:52.455788378Z","branch":"main","step":"daa886c791da"}'
      slipway.ci/cache-lease: '{"id":"7MU2HULSJKIDVZ7QOK2O45WDPN","claim":"slipway-cache-38a63408bf82ed470bfac2fca20ccb33-v4qxfzcv","job":"buildkite-65d796dc-261c-439a-b208-195d3db20bdb","uuid":"65d796dc-261c-439a-b208-195d3db20bdb","since":"2027-01-08T14:02:52.669193222Z","branch":"main","step":"daa886c791da","sidecars":["db"]}'
      slipway.ci/cache-owner: '{"pipeline":"shop","trust":"trusted","name":"go"}'
      slipway.ci/cache-unreached: '0'
      volume.beta.kubernetes.io/storage-provisioner: rancher.io/local-path
      volume.kubernetes.io/selected-node: sandbox
      volume.kubernetes.io/storage-provisioner: rancher.io/local-path
    creationTimestamp: '2027-01-08T14:02:34Z'
    finalizers:
    - kubernetes.io/pvc-protection
    labels:
      slipway.ci/cache-scope: ci
    name: slipway-cache-38a63408bf82ed470bfac2fca20ccb33-v4qxfzcv
    namespace: test-x2hg5
    resourceVersion: '421'
    uid: 9bd55341-0b94-40b9-914e-2282a8d8e839
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 64Mi
    storageClassName: directories
    volumeMode: Filesystem
    volumeName: pvc-9bd55341-0b94-40b9-914e-2282a8d8e839
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 64Mi
    phase: Bound
- metadata:
    annotations:
      pv.kubernetes.io/bind-completed: 'yes'
      pv.kubernetes.io/bound-by-controller: 'yes'
      slipway.ci/cache-last-use: '{"endedAt":"2027-01-08T14:03:05.547114588Z","branch":"main","step":"daa886c791da"}'
      slipway.ci/cache-lease: ''
      slipway.ci/cache-owner: '{"pipeline":"shop","trust":"trusted","name":"go"}'
      slipway.ci/cache-unreached: '0'
      volume.beta.kubernetes.io/storage-provisioner: rancher.io/local-path
      volume.kubernetes.io/selected-node: sandbox
      volume.kubernetes.io/storage-provisioner: rancher.io/local-path
    creationTimestamp: '2027-01-08T14:02:34Z'
    finalizers:
    - kubernetes.io/pvc-protection
    labels:
      slipway.ci/cache-scope: ci
    name: slipway-cache-38a63408bf82ed470bfac2fca20ccb33-v4qxfzcv
    namespace: test-x2hg5
    resourceVersion: '471'
    uid: 9bd55341-0b94-40b9-914e-2282a8d8e839
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 64Mi
    storageClassName: directories
    volumeMode: Filesystem
    volumeName: pvc-9bd55341-0b94-40b9-914e-2282a8d8e839
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 64Mi
    phase: Bound
- metadata:
    annotations:
      pv.kubernetes.io/bind-completed: 'yes'
      pv.kubernetes.io/bound-by-controller: 'yes'
      slipway.ci/cache-lease: '{"id":"F5KUDKTC6UM7GHE3IIXTAHA2FZ","claim":"slipway-cache-f8d029bfadedcb9465b9f399f09511e5-vm8bs2rj","job":"buildkite-3d0c20d0-4553-46c8-bd49-212c12771574","uuid":"3d0c20d0-4553-46c8-bd49-212c12771574","since":"2027-01-08T14:03:25.855985788Z","branch":"main","step":"ac7f834153da","new":true}'
      slipway.ci/cache-owner: '{"pipeline":"shop","trust":"trusted"}'
      volume.beta.kubernetes.io/storage-provisioner: rancher.io/local-path
      volume.kubernetes.io/selected-node: sandbox
      volume.kubernetes.io/storage-provisioner: rancher.io/local-path
    creationTimestamp: '2027-01-08T14:03:25Z'
    finalizers:
    - kubernetes.io/pvc-protection
    labels:
      slipway.ci/cache-scope: ci
    name: slipway-cache-f8d029bfadedcb9465b9f399f09511e5-vm8bs2rj
    namespace: test-x2hg5
    resourceVersion: '642'
    uid: c3d36cc9-e7c0-42dc-99f8-14a9aaa4eff4
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 64Mi
    storageClassName: directories
    volumeMode: Filesystem
    volumeName: pvc-c3d36cc9-e7c0-42dc-99f8-14a9aaa4eff4
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 64Mi
    phase: Bound
- metadata:
    annotations:
      pv.kubernetes.io/bind-completed: 'yes'
      pv.kubernetes.io/bound-by-controller: 'yes'
      slipway.ci/cache-last-use: '{"endedAt":"2027-01-08T14:03:38.342856799Z","branch":"main","step":"ac7f834153da"}'
      slipway.ci/cache-lease: ''
      slipway.ci/cache-owner: '{"pipeline":"shop","trust":"trusted"}'
      slipway.ci/cache-unreached: '0'
      volume.beta.kubernetes.io/storage-provisioner: rancher.io/local-path
      volume.kubernetes.io/selected-node: sandbox
      volume.kubernetes.io/storage-provisioner: rancher.io/local-path
    creationTimestamp: '2027-01-08T14:03:25Z'
    finalizers:
    - kubernetes.io/pvc-protection
    labels:
      slipway.ci/cache-scope: ci
    name: slipway-cache-f8d029bfadedcb9465b9f399f09511e5-vm8bs2rj
    namespace: test-x2hg5
    resourceVersion: '703'
    uid: c3d36cc9-e7c0-42dc-99f8-14a9aaa4eff4
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 64Mi
    storageClassName: directories
    volumeMode: Filesystem
    volumeName: pvc-c3d36cc9-e7c0-42dc-99f8-14a9aaa4eff4
  status:
    accessModes:
    - ReadWriteOnce
    capacity:
      storage: 64Mi
    phase: Bound

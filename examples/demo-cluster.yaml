# What `make demo` gives its cluster, so that steps can have caches. A real cluster has a provisioner for this.
apiVersion: v1
kind: Namespace
metadata: {name: demo}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: demo
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: demo-1}
spec:
  storageClassName: demo
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /var/lib/kubelet/demo-1, type: DirectoryOrCreate}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: demo-2}
spec:
  storageClassName: demo
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /var/lib/kubelet/demo-2, type: DirectoryOrCreate}

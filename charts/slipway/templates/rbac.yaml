{{- $account := printf "%s-controller" (include "slipway.fullname" .) }}
{{- $jobNamespace := include "slipway.jobNamespace" . }}
{{- $capacity := include "slipway.setting" (list . "capacity") }}
{{- $config := include "slipway.config" . | fromYaml }}
{{- $capacityGate := include "slipway.hasCapacityGate" . }}
{{- $caches := kindIs "map" $config.caches }}
{{- $gangs := has (include "slipway.setting" (list . "gangs")) (list "true" "yes" "on" "1") }}
{{- $tokens := and (include "slipway.isOn" (list . "enable-job-acquisition-tokens")) (ne (include "slipway.setting" (list . "source")) "graphql") }}
{{- $measures := include "slipway.isOn" (list . "measure-usage") }}
{{- $rightSize := include "slipway.setting" (list . "right-size") | lower | contains "apply" }}
{{- $kinds := include "slipway.allowedResources" . | fromYamlArray }}
{{- $electionAccount := and (include "slipway.elects" .) (include "slipway.setting" (list . "leader-election-service-account")) }}
{{- $restrictsEgress := include "slipway.isOn" (list . "restrict-fork-egress") }}
{{- $hasQuota := include "slipway.hasQuota" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "slipway.metadata" (dict "root" . "suffix" "-controller" "extra" .Values.serviceAccountMetadata) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "slipway.metadata" (dict "root" . "suffix" "-controller" "namespace" $jobNamespace "extra" .Values.serviceAccountMetadata) | nindent 2 }}
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  {{- /* Pods are created only as dry runs, which tell a fault of the namespace from one of a step. */}}
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, delete]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create, patch]
  {{- /* The namespace's UID makes the stack key unique to this cluster. */}}
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [{{ quote $jobNamespace }}]
    verbs: [get]
  {{- if ne (include "slipway.setting" (list . "prohibit-kubernetes-plugin")) "true" }}
  - apiGroups: [""]
    resources: [podtemplates]
    verbs: [get]
  {{- end }}
  {{- if or (get $config "warm-pods") (get $config "warm-budget") $tokens }}
  {{- /* A pod gets its token, and a warm pod its job, by a Secret, which is deleted once it has served. */}}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create{{ if $tokens }}, patch{{ end }}, delete]
  {{- end }}
  {{- if or (get $config "warm-pods") (get $config "warm-budget") }}
  {{- /* Before a claim, a warm pod and the objects that it refers to are verified. */}}
  - apiGroups: [""]
    resources: [configmaps, persistentvolumeclaims, pods, secrets, serviceaccounts]
    verbs: [get]
  {{- end }}
  {{- if or (get $config "warm-pods") (get $config "warm-budget") $tokens $gangs $kinds $restrictsEgress }}
  {{- /* A gate is opened by an annotation, and a fork's pod is selected for its egress policy by a label. */}}
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  {{- end }}
  {{- if $gangs }}
  {{- /* A retried member's Job becomes one more owner of its gang's Service. On OpenShift, changing owners needs delete. */}}
  - apiGroups: [""]
    resources: [services]
    verbs: [get, create, patch, delete]
  {{- end }}
  {{- if and (or $gangs $kinds) (include "slipway.isOn" (list . "isolate-ingress")) }}
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [get, create]
  {{- end }}
  {{- if $restrictsEgress }}
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  {{- end }}
  {{- range $kinds }}
  - apiGroups: [{{ quote .group }}]
    resources: [{{ .resource }}]
    verbs: [get, {{ if .group }}list, watch, {{ end }}create, deletecollection]
  {{- end }}
  {{- if ($config.kueue | default dict).queues }}
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list, watch]
  {{- end }}
  {{- if ($config.volcano | default dict).queues }}
  - apiGroups: [scheduling.volcano.sh]
    resources: [podgroups]
    verbs: [get, list, watch, create, deletecollection]
  {{- end }}
  {{- if or $capacity $capacityGate $hasQuota $config.flavors $rightSize }}
  {{- /* A pod's size includes the defaults that it will be given. */}}
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list]
  {{- end }}
  {{- if $capacity }}
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  {{- end }}
  {{- if or $caches (eq $capacity "nodes") }}
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch{{ if $caches }}, create, patch, delete{{ end }}]
  {{- end }}
  {{- if or $measures (include "slipway.elects" .) (include "slipway.setting" (list . "status-port") | int) }}
  {{- /* One Lease is the leader's, another holds the key to the status, and the rest the history of usage. */}}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  {{- end }}
  {{- with $electionAccount }}
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [{{ quote . }}]
    verbs: [impersonate]
  {{- end }}
  {{- if ne (include "slipway.setting" (list . "failure-log-lines")) "0" }}
  {{- /* A crashed container's log is shown with the values of its pod's Secrets masked. */}}
  - apiGroups: [""]
    resources: [pods/log, secrets]
    verbs: [get]
  {{- else if include "slipway.secretToRead" . }}
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ include "slipway.secretToRead" . | quote }}]
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "slipway.metadata" (dict "root" . "namespace" $jobNamespace) | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ quote $account }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $account }}
    namespace: {{ quote .Release.Namespace }}
{{- if $electionAccount }}
{{- /* The controller renews its Lease in this name. The chart makes no such ServiceAccount, so no pod can run as it. */}}
{{- $metadata := include "slipway.metadata" (dict "root" . "suffix" "-leader-election" "namespace" $jobNamespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- $metadata | nindent 2 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ printf "%s-leader-election" (include "slipway.fullname" .) | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $electionAccount }}
    namespace: {{ quote $jobNamespace }}
{{- end }}
{{- if or (eq $capacity "nodes") $capacityGate $hasQuota }}
{{- /* Releases in two namespaces can have one name. */}}
{{- $clusterRole := printf "%s:%s" .Release.Namespace $account }}
{{- $metadata := omit (include "slipway.metadata" (dict "root" .) | fromYaml) "namespace" }}
{{- $_ := set $metadata "name" $clusterRole }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- /* A pod's size includes the overhead of its RuntimeClass. */}}
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get]
  {{- if eq $capacity "nodes" }}
  - apiGroups: [""]
    resources: [nodes, pods, persistentvolumes]
    verbs: [list, watch]
  {{- else if $capacityGate }}
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ quote $clusterRole }}
subjects:
  - kind: ServiceAccount
    name: {{ quote $account }}
    namespace: {{ quote .Release.Namespace }}
{{- end }}

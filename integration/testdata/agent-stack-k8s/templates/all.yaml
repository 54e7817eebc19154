{{- $full := .Values.fullnameOverride | default (printf "%s-agent-stack-k8s" .Release.Name) -}}
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ $full }}}
spec:
  replicas: 1
  selector:
    matchLabels: {app: {{ $full }}}
  template:
    metadata:
      labels: {app: {{ $full }}}
    spec:
      serviceAccountName: {{ $full }}-controller
      containers:
        - name: controller
          image: {{ .Values.image }}
          env: {{ .Values.controllerEnv | default list | concat (list (dict "name" "CONFIG" "value" "/etc/config.yaml")) | toJson }}
          envFrom: [secretRef: {name: {{ $full }}-secrets}]
          ports: [{name: metrics, containerPort: 9216}]
          volumeMounts: [{name: settings, mountPath: /etc/config.yaml, subPath: config.yaml}]
      volumes: [{name: settings, configMap: {name: {{ $full }}-config}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ $full }}-config}
data:
  config.yaml: |
    agent-token-secret: {{ $full }}-secrets
    namespace: {{ .Release.Namespace }}
    id: {{ $full }}
    {{- toYaml .Values.config | nindent 4 }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $full }}-secrets}
data:
  BUILDKITE_AGENT_TOKEN: {{ b64enc .Values.agentToken }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $full }}-controller}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $full }}-controller}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, delete]}
  - {apiGroups: [""], resources: [podtemplates, secrets], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $full }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $full }}-controller}
subjects: [{kind: ServiceAccount, name: {{ $full }}-controller, namespace: {{ .Release.Namespace }}}]

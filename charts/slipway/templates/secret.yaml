{{- if not .Values.agentStackSecret }}
{{- /* A pod can use only the Secrets of its own namespace, so Jobs elsewhere get a copy. */}}
{{- $namespaces := list .Release.Namespace }}
{{- if not (include "slipway.secretToRead" .) }}
  {{- $namespaces = append $namespaces (include "slipway.jobNamespace" .) | uniq }}
{{- end }}
{{- range $namespace := $namespaces }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "slipway.metadata" (dict "root" $ "suffix" "-secrets" "namespace" $namespace "extra" $.Values.secretsMetadata) | nindent 2 }}
data:
  BUILDKITE_AGENT_TOKEN: {{ $.Values.agentToken | default "" | trim | b64enc | quote }}
  {{- if and $.Values.graphqlToken (eq $namespace $.Release.Namespace) }}
  BUILDKITE_TOKEN: {{ $.Values.graphqlToken | trim | b64enc | quote }}
  {{- end }}
{{- end }}
{{- end }}

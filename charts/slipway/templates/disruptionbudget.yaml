{{- if and (gt (include "slipway.replicas" . | int) 1) (ne (toString (.Values.podDisruptionBudget).deploy) "false") -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "slipway.metadata" (dict "root" .) | nindent 2 }}
spec:
  maxUnavailable: 1
  {{- /* A controller that cannot start must not block a drain. */}}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app: {{ include "slipway.fullname" . | quote }}
{{- end }}

{{- if (.Values.monitoring).deployGrafanaDashboard }}
{{- /* The name, key, labels and uid are those of agent-stack-k8s's dashboard, so links to it keep working. */}}
{{- $extra := dict "labels" (dict "grafana_dashboard" "1" "app.kubernetes.io/name" "grafana") -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "slipway.metadata" (dict "root" . "suffix" "-grafana-dashboard" "namespace" .Values.monitoring.namespace "extra" $extra) | nindent 2 }}
data:
  agent-stack-k8s.json: |
    {{- .Files.Get "dashboards/slipway.json" | trim | nindent 4 }}
{{- end }}

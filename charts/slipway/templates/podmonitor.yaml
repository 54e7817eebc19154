{{- $podMonitor := (.Values.monitoring).podMonitor | default dict }}
{{- if $podMonitor.deploy }}
{{- $selector := dict "app" (include "slipway.fullname" .) }}
{{- $extra := dict "labels" (merge dict $selector ($podMonitor.labels | default dict)) -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "slipway.metadata" (dict "root" . "suffix" "-podmonitor" "namespace" .Values.monitoring.namespace "extra" $extra) | nindent 2 }}
spec:
  jobLabel: app
  namespaceSelector:
    matchNames: [{{ quote .Release.Namespace }}]
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  podMetricsEndpoints:
    - port: metrics
      {{- with $podMonitor.scrapeInterval }}
      interval: {{ quote . }}
      {{- end }}
{{- end }}

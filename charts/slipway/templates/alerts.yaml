{{- $alertRules := (.Values.monitoring).alertRules | default dict }}
{{- if $alertRules.deploy }}
{{- /* These are the labels that the PodMonitor's targets get. */}}
{{- $release := printf "namespace=%q, job=%q" .Release.Namespace (include "slipway.fullname" .) }}
{{- $extra := dict "labels" ($alertRules.labels | default dict) -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "slipway.metadata" (dict "root" . "suffix" "-alerts" "namespace" .Values.monitoring.namespace "extra" $extra) | nindent 2 }}
spec:
  {{- .Files.Get "alerts/slipway.yaml" | replace "RELEASE" $release | fromYaml | toYaml | nindent 2 }}
{{- end }}

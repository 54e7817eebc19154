{{/* Names follow those of agent-stack-k8s, so that an upgrade finds its objects. */}}
{{- define "slipway.fullname" -}}
{{- include "slipway.fullnameFor" (list . (.Values.nameOverride | default .Chart.Name)) -}}
{{- end -}}

{{/* The full name that a chart of this name would use. Takes (list $ name). */}}
{{- define "slipway.fullnameFor" -}}
{{- $root := first . -}}
{{- $release := $root.Release.Name -}}
{{- $joined := contains (last .) $release | ternary $release (printf "%s-%s" $release (last .)) -}}
{{- $root.Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "slipway.secretName" -}}
{{- .Values.agentStackSecret | default (printf "%s-secrets" (include "slipway.fullname" .)) -}}
{{- end -}}

{{/*
An object's metadata. Takes a dict: root ($), and optionally suffix (of the full
name), namespace (if not the release's) and extra (more metadata).
*/}}
{{- define "slipway.metadata" -}}
{{- $fullname := include "slipway.fullname" .root -}}
{{- $metadata := deepCopy (.extra | default dict) -}}
{{- $labels := dict "app.kubernetes.io/name" .root.Chart.Name "app.kubernetes.io/instance" .root.Release.Name -}}
{{- $_ := set $metadata "labels" (mergeOverwrite $labels ($metadata.labels | default dict)) -}}
{{- $_ = set $metadata "name" (print $fullname (.suffix | default "")) -}}
{{- $_ = set $metadata "namespace" (.namespace | default .root.Release.Namespace) -}}
{{- toYaml $metadata -}}
{{- end -}}

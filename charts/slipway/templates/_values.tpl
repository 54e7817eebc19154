{{/*
Refuses a value that is another's under a wrong name. Any other unknown value passes,
since it may hold anchors or be a parent chart's. Takes (dict "values" "names" "path").
*/}}
{{- define "slipway.checkNames" -}}
{{- range $key, $value := .values -}}
  {{- $isHelms := and (eq $key "tags") (kindIs "map" $value) -}}
  {{- $holdsAnchors := regexMatch "^(x-|[._])" $key -}}
  {{- if not (or (hasKey $.names $key) (kindIs "invalid" $value) $isHelms $holdsAnchors) -}}
    {{- $right := include "slipway.usualName" (print $.path $key) -}}
    {{- $right = $right | default (include "slipway.nearName" (list $key $.names $.path)) -}}
    {{- $right = $right | default (include "slipway.nearName" (list $key $.names.config "config.")) -}}
    {{- if $right -}}
      {{- fail (printf "the chart has no value %s%s: write %s, and remove the old one with --set %[1]s%[2]s=null if the release has it" $.path $key $right) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}

{{/* This chart's name for a value that other charts commonly have, if there is one. */}}
{{- define "slipway.usualName" -}}
{{- get (dict
  "replicaCount" "replicas"
  "podAnnotations" "annotations"
  "podLabels" "labels"
  "env" "controllerEnv"
  "extraEnv" "controllerEnv"
  "extraEnvVars" "controllerEnv"
  "volumes" "extraVolumes"
  "volumeMounts" "extraVolumeMounts"
  "serviceAccount" "serviceAccountMetadata"
  "existingSecret" "agentStackSecret"
  "token" "agentToken"
  "pdb" "podDisruptionBudget"
  "networkPolicies" "networkPolicy"
  "networkPolicy.enabled" "networkPolicy.ingress and networkPolicy.egress"
  "podMonitor" "monitoring.podMonitor"
  "serviceMonitor" "monitoring.podMonitor"
  "monitoring.enabled" "monitoring.podMonitor.deploy"
  "monitoring.serviceMonitor" "monitoring.podMonitor"
  "monitoring.podMonitor.enabled" "monitoring.podMonitor.deploy"
  "monitoring.podMonitor.interval" "monitoring.podMonitor.scrapeInterval"
  "monitoring.alertRules.enabled" "monitoring.alertRules.deploy"
) . -}}
{{- end -}}

{{/*
The name that differs from a key only in case and hyphens, or else by one typo.
Takes (list key names path).
*/}}
{{- define "slipway.nearName" -}}
{{- $key := regexReplaceAll "[^a-z0-9]" (lower (first .)) "" -}}
{{- $patterns := list $key -}}
{{- if gt (len $key) 4 -}}
  {{- range $i := until (len $key) -}}
    {{- $before := substr 0 $i $key -}}
    {{- $letter := substr $i (add1 $i | int) $key -}}
    {{- $after := trimPrefix (print $before $letter) $key -}}
    {{- /* The letter is wrong or extra; one is missing beside it; it has swapped places with the next. */ -}}
    {{- $patterns = append $patterns (print $before ".?" $after) -}}
    {{- $patterns = append $patterns (print $before ".?" $letter $after) -}}
    {{- $patterns = append $patterns (print $before (trunc 1 $after) $letter (trimPrefix (trunc 1 $after) $after)) -}}
  {{- end -}}
  {{- $patterns = append $patterns (print $key ".") -}}
{{- end -}}
{{- $found := "" -}}
{{- range $pattern := list $key (join "|" $patterns) -}}
  {{- range $name, $_ := index $ 1 -}}
    {{- if and (not $found) (regexMatch (printf "^(%s)$" $pattern) (lower $name | replace "-" "")) -}}
      {{- $found = print (last $) $name -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- $found -}}
{{- end -}}

{{/* The config file. Sprig's merge would take a user's "", 0 or false for unset. */}}
{{- define "slipway.config" -}}
{{- $config := dict "agent-token-secret" (include "slipway.secretName" .) "namespace" .Release.Namespace "id" (include "slipway.fullname" .) "health-port" 8081 "status-port" 8082 -}}
{{- $_ := set $config "controller-service-account" (printf "%s-controller" (include "slipway.fullname" .)) -}}
{{- $_ = set $config "leader-election-service-account" (printf "%s-leader-election" (include "slipway.fullname" .)) -}}
{{- $_ = set $config "isolate-ingress" (ne (toString (.Values.networkPolicy).ingress) "false") -}}
{{- $_ = set $config "restrict-fork-egress" (ne (toString (.Values.networkPolicy).egress) "false") -}}
{{- range $key, $value := .Values.config -}}
  {{- if not (kindIs "invalid" $value) -}}
    {{- $_ := set $config $key $value -}}
  {{- end -}}
{{- end -}}
{{- $tokenSecrets := include "slipway.tokenSecrets" (list . $config) | fromYamlArray -}}
{{- $_ = set $config "token-secrets" (concat (get $config "token-secrets" | default list) $tokenSecrets | uniq) -}}
{{- $configMaps := append (get $config "token-config-maps" | default list) (printf "%s-config" (include "slipway.fullname" .)) -}}
{{- range .Values.controllerEnv -}}
  {{- if and (has .name (list "BUILDKITE_AGENT_TOKEN" "BUILDKITE_TOKEN")) (.valueFrom).configMapKeyRef -}}
    {{- $configMaps = append $configMaps .valueFrom.configMapKeyRef.name -}}
  {{- end -}}
{{- end -}}
{{- $_ = set $config "token-config-maps" (uniq $configMaps) -}}
{{- toYaml $config -}}
{{- end -}}

{{/* Every Secret from which the controller can get a token, as a YAML list for token-secrets. Takes (list $ config). */}}
{{- define "slipway.tokenSecrets" -}}
{{- $values := (first .).Values -}}
{{- $secrets := list (include "slipway.secretName" (first .)) -}}
{{- $files := list (get (last .) "agent-token-file") (get (last .) "buildkite-token-file") -}}
{{- range $values.controllerEnv -}}
  {{- if and (has .name (list "BUILDKITE_AGENT_TOKEN" "BUILDKITE_TOKEN")) (.valueFrom).secretKeyRef -}}
    {{- $secrets = append $secrets (printf "%v/%v" .valueFrom.secretKeyRef.name .valueFrom.secretKeyRef.key) -}}
  {{- else if has .name (list "AGENT_TOKEN_FILE" "BUILDKITE_TOKEN_FILE") -}}
    {{- $files = append $files .value -}}
  {{- end -}}
{{- end -}}
{{- $volumes := list -}}
{{- range $mount := $values.extraVolumeMounts -}}
  {{- range compact $files -}}
    {{- if hasPrefix (printf "%s/" (clean $mount.mountPath)) (printf "%s/" (clean .)) -}}
      {{- $volumes = append $volumes $mount.name -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- range $values.extraVolumes -}}
  {{- if has .name $volumes -}}
    {{- range concat (list .) ((.projected).sources | default list) -}}
      {{- with .secret -}}
        {{- $secrets = append $secrets (printf "%v/*" (.secretName | default .name)) -}}
      {{- end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toYaml $secrets -}}
{{- end -}}

{{/* Empty if a boolean key of the config file is off. Takes (list $ key). */}}
{{- define "slipway.isOn" -}}
{{- if not (has (include "slipway.setting" .) (list "false" "no" "off" "0")) -}}true{{- end -}}
{{- end -}}

{{/* One key of the config file as text, empty if unset. Takes (list $ key). */}}
{{- define "slipway.setting" -}}
{{- get (include "slipway.config" (first .) | fromYaml) (last .) -}}
{{- end -}}

{{- define "slipway.jobNamespace" -}}
{{- include "slipway.setting" (list . "namespace") -}}
{{- end -}}

{{/* Empty when leader election is off. */}}
{{- define "slipway.elects" -}}
{{- include "slipway.isOn" (list . "leader-election") -}}
{{- end -}}

{{/* Empty unless a tenant or a flavor has a quota. */}}
{{- define "slipway.hasQuota" -}}
{{- $config := include "slipway.config" . | fromYaml -}}
{{- range concat ($config.tenants | default list) ($config.flavors | default list) -}}
  {{- if and . .quota -}}true{{- end -}}
{{- end -}}
{{- end -}}

{{/* Empty unless a field of capacity-gate is set. */}}
{{- define "slipway.hasCapacityGate" -}}
{{- $gate := get (include "slipway.config" . | fromYaml) "capacity-gate" | default dict -}}
{{- if or (not (kindIs "invalid" $gate.cpu)) (not (kindIs "invalid" $gate.memory)) (get $gate "node-selector") -}}true{{- end -}}
{{- end -}}

{{/* The API group and resource of each kind under allowed-resources, as a YAML list. */}}
{{- define "slipway.allowedResources" -}}
{{- $allowed := regexFindAll "[a-z]+" (include "slipway.setting" (list . "allowed-resources") | lower) -1 -}}
{{- $resources := dict "configmap" "/configmaps" "secret" "/secrets" "persistentvolumeclaim" "/persistentvolumeclaims" "service" "/services" "deployment" "apps/deployments" "statefulset" "apps/statefulsets" "jobset" "jobset.x-k8s.io/jobsets" -}}
{{- range $kind, $resource := $resources -}}
{{- if has $kind $allowed }}
- {group: {{ splitList "/" $resource | first | quote }}, resource: {{ base $resource }}}
{{- end -}}
{{- end -}}
{{- end -}}

{{- define "slipway.replicas" -}}
{{- if kindIs "invalid" .Values.replicas -}}
  {{- include "slipway.elects" . | empty | ternary 1 2 -}}
{{- else -}}
  {{- int .Values.replicas -}}
{{- end -}}
{{- end -}}

{{/* Empty when metrics are off. */}}
{{- define "slipway.metricsPort" -}}
{{- include "slipway.setting" (list . "prometheus-port") | int | default "" -}}
{{- end -}}

{{/*
The Secret that job pods take their token from, if the controller has to read it
through the API. Empty when the token is in its env or in a file.
*/}}
{{- define "slipway.secretToRead" -}}
{{- $secret := include "slipway.setting" (list . "agent-token-secret") -}}
{{- $elsewhere := and .Values.agentStackSecret (ne (include "slipway.jobNamespace" .) .Release.Namespace) -}}
{{- $inFile := include "slipway.setting" (list . "agent-token-file") -}}
{{- if and (or $elsewhere (ne $secret (include "slipway.secretName" .))) (not $inFile) -}}
  {{- $secret -}}
{{- end -}}
{{- end -}}

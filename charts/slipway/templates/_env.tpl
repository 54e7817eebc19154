{{/* The controller's env. A name in controllerEnv replaces the chart's. */}}
{{- define "slipway.env" -}}
{{- $env := dict "CONFIG" "/etc/config.yaml" -}}
{{- with (.Values.proxy).url -}}
  {{- $_ := set $env "HTTP_PROXY" . -}}
  {{- $_ = set $env "HTTPS_PROXY" . -}}
  {{- $_ = set $env "NO_PROXY" (list "$(KUBERNETES_SERVICE_HOST)" $.Values.proxy.noProxy | compact | join ",") -}}
{{- end -}}
{{- if (.Values.privateCA).configMap -}}
  {{- /* Go reads this directory as well as the image's bundle. */ -}}
  {{- $_ := set $env "SSL_CERT_DIR" "/etc/private-ca" -}}
{{- end -}}
{{- /* Env never changes, so tokens are read from a mount unless the user gives them some other way. */ -}}
{{- $users := .Values.controllerEnv | default list -}}
{{- $given := dict -}}
{{- range $users -}}
  {{- $_ := set $given .name true -}}
{{- end -}}
{{- if not (or $given.BUILDKITE_TOKEN (include "slipway.setting" (list . "buildkite-token-file"))) -}}
  {{- $_ := set $env "BUILDKITE_TOKEN_FILE" "/etc/tokens/api" -}}
{{- end -}}
{{- if include "slipway.secretToRead" . -}}
  {{- /* Hides the token in envFrom, which need not be the one that jobs use. */ -}}
  {{- $_ := set $env "BUILDKITE_AGENT_TOKEN" "" -}}
{{- else if not (or $given.BUILDKITE_AGENT_TOKEN (include "slipway.setting" (list . "agent-token-file"))) -}}
  {{- $_ := set $env "AGENT_TOKEN_FILE" "/etc/tokens/agent" -}}
{{- end -}}

{{- range $users -}}
  {{- $_ := unset $env .name -}}
{{- end -}}
{{- $own := list -}}
{{- range $name, $value := $env -}}
  {{- $own = append $own (dict "name" $name "value" $value) -}}
{{- end -}}
{{- if not $given.STATUS_HOST -}}
  {{- $own = append $own (dict "name" "STATUS_HOST" "valueFrom" (dict "fieldRef" (dict "fieldPath" "status.podIP"))) -}}
{{- end -}}
{{- concat $own $users | toYaml -}}
{{- end -}}

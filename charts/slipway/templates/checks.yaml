{{- /* Mistakes that the schema cannot see or cannot explain. This renders nothing. */ -}}

{{- $names := .Files.Get "names.yaml" | fromYaml -}}
{{- include "slipway.checkNames" (dict "values" .Values "names" $names "path" "") -}}
{{- range $key, $value := .Values.monitoring -}}
  {{- if and (kindIs "map" $value) (hasKey $names.monitoring $key) -}}
    {{- include "slipway.checkNames" (dict "values" $value "names" (get $names.monitoring $key) "path" (printf "monitoring.%s." $key)) -}}
  {{- end -}}
{{- end -}}
{{- include "slipway.checkNames" (dict "values" .Values.monitoring "names" $names.monitoring "path" "monitoring.") -}}

{{- include "slipway.checkNames" (dict "values" .Values.networkPolicy "names" $names.networkPolicy "path" "networkPolicy.") -}}

{{- if not .Values.image -}}
  {{- fail "image is required, since none is published: build Slipway's Dockerfile, push it, and pass --set image=REGISTRY/slipway:TAG" -}}
{{- end -}}

{{- if contains "agent-stack-k8s/controller" .Values.image -}}
  {{- fail (printf "image is %s, the controller of agent-stack-k8s: pass --set image=REGISTRY/slipway:TAG, and use --reset-then-reuse-values in place of --reuse-values, which keeps the old chart's defaults" .Values.image) -}}
{{- end -}}

{{- if not (or .Values.agentToken .Values.agentStackSecret) -}}
  {{- fail "agentToken is required: set it to a Buildkite cluster's agent token, or set agentStackSecret to a Secret with the key BUILDKITE_AGENT_TOKEN" -}}
{{- end -}}

{{- if not (include "slipway.jobNamespace" .) -}}
  {{- fail "config.namespace is empty: name the namespace for Jobs, or remove it to use the release's" -}}
{{- end -}}

{{- if and ((.Values.monitoring).podMonitor).deploy (not (include "slipway.metricsPort" .)) -}}
  {{- fail "monitoring.podMonitor.deploy needs metrics: set config.prometheus-port to a port, such as 9216" -}}
{{- end -}}

{{- if and ((.Values.monitoring).alertRules).deploy (not ((.Values.monitoring).podMonitor).deploy) -}}
  {{- fail "monitoring.alertRules.deploy needs the labels that the PodMonitor gives: set monitoring.podMonitor.deploy too" -}}
{{- end -}}

{{- if and (gt (include "slipway.replicas" . | int) 1) (not (include "slipway.elects" .)) -}}
  {{- fail "replicas above 1 need config.leader-election, or each would fill max-in-flight" -}}
{{- end -}}

{{- /* Under new names, both controllers would run at once and jobs on their way would lose their Secret. */ -}}
{{- $old := include "slipway.fullnameFor" (list . "agent-stack-k8s") -}}
{{- if and .Release.IsUpgrade (ne $old (include "slipway.fullname" .)) -}}
  {{- $owner := lookup "apps/v1" "Deployment" .Release.Namespace $old | dig "metadata" "annotations" "meta.helm.sh/release-name" "" -}}
  {{- if eq $owner .Release.Name -}}
    {{- fail (printf "this upgrade would rename Deployment %s and orphan its Jobs: pass --set nameOverride=agent-stack-k8s" $old) -}}
  {{- end -}}
{{- end -}}

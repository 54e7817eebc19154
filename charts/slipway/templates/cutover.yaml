{{- /* The two charts default to different agents, so an upgrade from agent-stack-k8s has to name one. This renders nothing. */ -}}
{{- if and .Release.IsUpgrade (not (include "slipway.setting" (list . "image"))) -}}
  {{- $running := lookup "apps/v1" "Deployment" .Release.Namespace (include "slipway.fullname" .) -}}
  {{- if and $running (not (dig "spec" "template" "metadata" "labels" "slipway.ci/release" "" $running)) -}}
    {{- fail (printf "this upgrade from agent-stack-k8s could change the agent that runs your jobs: pass --set config.image=AGENT_IMAGE, or run the command that slipway doctor -n %s prints" .Release.Namespace) -}}
  {{- end -}}
{{- end -}}

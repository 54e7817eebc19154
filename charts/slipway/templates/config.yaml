apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "slipway.metadata" (dict "root" . "suffix" "-config") | nindent 2 }}
data:
  config.yaml: |
    {{- include "slipway.config" . | nindent 4 }}

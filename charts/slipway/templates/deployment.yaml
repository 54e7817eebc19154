{{- $fullname := include "slipway.fullname" . }}
{{- $selector := dict "app" $fullname }}
{{- /* A new token needs no restart, but having an API token at all can change the back end. */}}
{{- $checksums := dict "checksum/config" (print (include "slipway.config" .) (empty .Values.graphqlToken) | sha256sum) -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "slipway.metadata" (dict "root" .) | nindent 2 }}
spec:
  replicas: {{ include "slipway.replicas" . }}
  strategy:
    {{- if include "slipway.elects" . }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- else }}
    {{- /* Two controllers would each fill max-in-flight, so the old one ends before the new one starts. */}}
    type: Recreate
    {{- end }}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge dict $selector (dict "slipway.ci/release" .Release.Name) (.Values.labels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- merge dict $checksums (.Values.annotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ printf "%s-controller" $fullname | quote }}
      {{- /* A Service named prometheus would otherwise set PROMETHEUS_PORT, which is a config key. */}}
      enableServiceLinks: false
      nodeSelector:
        {{- merge dict (.Values.nodeSelector | default dict) (dict "kubernetes.io/os" "linux") | toYaml | nindent 8 }}
      {{- range $key, $value := pick .Values "affinity" "imagePullSecrets" "priorityClassName" "tolerations" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- toYaml $selector | nindent 14 }}
          matchLabelKeys: [pod-template-hash]
        {{- end }}
        {{- end }}
      containers:
        - name: controller
          image: {{ quote .Values.image }}
          {{- with .Values.imagePullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          env:
            {{- include "slipway.env" . | nindent 12 }}
          envFrom:
            - secretRef:
                name: {{ include "slipway.secretName" . | quote }}
          {{- $ports := list }}
          {{- range $name, $port := dict "metrics" (include "slipway.metricsPort" .) "status" (include "slipway.setting" (list . "status-port")) }}
            {{- with int $port }}{{ $ports = append $ports (dict "name" $name "containerPort" .) }}{{ end }}
          {{- end }}
          {{- with $ports }}
          ports:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with include "slipway.setting" (list . "health-port") | int }}
          livenessProbe:
            httpGet: {path: /healthz, port: {{ . }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: {{ . }}}
            timeoutSeconds: 5
            periodSeconds: 2
          {{- end }}
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: config
              mountPath: /etc/config.yaml
              subPath: config.yaml
              readOnly: true
            - name: tokens
              mountPath: /etc/tokens
              readOnly: true
            {{- if (.Values.privateCA).configMap }}
            - name: private-ca
              mountPath: /etc/private-ca
              readOnly: true
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ printf "%s-config" $fullname | quote }}
        - name: tokens
          secret:
            secretName: {{ include "slipway.secretName" . | quote }}
            optional: true # of the keys, too
            items:
              - {key: BUILDKITE_AGENT_TOKEN, path: agent}
              - {key: BUILDKITE_TOKEN, path: api}
        {{- with (.Values.privateCA).configMap }}
        - name: private-ca
          configMap:
            name: {{ quote . }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}

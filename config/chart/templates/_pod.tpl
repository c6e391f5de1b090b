{{/* A component's pod template. Takes (list $ key component). */}}
{{- define "signalbox.pod" -}}
{{- $ := index . 0 }}{{ $key := index . 1 }}{{ $component := index . 2 }}{{ $values := $.Values }}
{{- $proxy := eq $key "proxy" }}
{{- $own := ternary $values $values.controllers $proxy }}
{{- $kong := and $proxy (eq $values.dataplane "kong") }}
{{- $hostNetwork := and $proxy $values.hostNetwork }}
{{- $lowPorts := and $proxy (include "signalbox.lowPorts" $) }}
{{- $ports := include "signalbox.listenPorts" (list $ $key) | fromYaml -}}
metadata:
  labels:
    {{- merge (include "signalbox.selector" $key | fromYaml) $own.podLabels | toYaml | nindent 4 }}
  {{- include "signalbox.optional" (dict "annotations" $own.podAnnotations) | nindent 2 }}
spec:
  serviceAccountName: {{ $component.name }}
  priorityClassName: {{ $values.priorityClassName | default (include "signalbox.prefix" $) }}
  {{- /* Their variables would start with SIGNALBOX_, as those for flags do. */}}
  enableServiceLinks: false
  {{- if $proxy }}
  terminationGracePeriodSeconds: {{ add $values.shutdown.delaySeconds $values.shutdown.timeoutSeconds 5 }}
  {{- end }}
  {{- if $hostNetwork }}
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  {{- end }}
  {{- include "signalbox.optional" (merge (pick $own "nodeSelector" "tolerations" "affinity") (pick $values "imagePullSecrets")) | nindent 2 }}
  securityContext:
    runAsNonRoot: true
    seccompProfile:
      type: RuntimeDefault
    {{- if and $lowPorts (not $hostNetwork) }}
    sysctls:
      - {name: net.ipv4.ip_unprivileged_port_start, value: "0"}
    {{- end }}
  {{- if and $own.spread.topologyKeys (not (and $proxy (eq $values.kind "DaemonSet"))) }}
  topologySpreadConstraints:
    {{- range $own.spread.topologyKeys }}
    - topologyKey: {{ quote . }}
      maxSkew: 1
      whenUnsatisfiable: {{ ternary "DoNotSchedule" "ScheduleAnyway" $own.spread.required }}
      labelSelector:
        matchLabels:
          {{- include "signalbox.selector" $key | nindent 10 }}
    {{- end }}
  {{- end }}
  containers:
    - name: manager{{ if and $proxy (not $kong) }}{{ include "signalbox.containerSuffix" $ }}{{ end }}
      {{- with $values.image }}
      {{- $tag := .tag | default (ternary $.Chart.AppVersion "" (empty .digest)) }}
      image: "{{ .repository }}{{ with $tag }}:{{ . }}{{ end }}{{ with .digest }}@{{ . }}{{ end }}"
      {{- end }}
      {{- include "signalbox.optional" (dict "imagePullPolicy" $values.image.pullPolicy "envFrom" $own.envFrom "resources" $own.resources) | nindent 6 }}
      {{- if and $lowPorts $hostNetwork }}
      command: [/lowports, /signalbox]
      {{- end }}
      args:
        {{- include "signalbox.args" . | nindent 8 }}
      env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        {{- if $hostNetwork }}
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        {{- end }}
        {{- if and $proxy $values.topologyAwareRouting }}
        - name: SIGNALBOX_TOPOLOGY_NODE
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        {{- end }}
        {{- if and (has "alb" $component.suites) $values.alb.region }}
        - {name: AWS_REGION, value: {{ quote $values.alb.region }}}
        {{- end }}
        {{- with $own.env }}{{ toYaml . | nindent 8 }}{{ end }}
      ports:
        {{- if and $proxy (not $kong) }}{{ include "signalbox.trafficPorts" $ | nindent 8 }}{{ end }}
        - {name: metrics, containerPort: {{ get $ports "metrics" }}}
        - {name: health, containerPort: {{ get $ports "health" }}}
        {{- with get $ports "health-check" }}
        - {name: health-check, containerPort: {{ . }}}
        {{- end }}
        {{- if has "knative" $component.suites }}
        - {name: cluster-local, containerPort: {{ get $ports "cluster-local" }}}
        {{- end }}
        {{- if $component.webhooks }}
        - {name: webhook, containerPort: {{ get $ports "webhook" }}}
        {{- end }}
      {{- /* On a busy node a start can take longer than the liveness probe allows, and killing it would add to the load. */}}
      startupProbe:
        httpGet: {path: /healthz, port: health{{ if $hostNetwork }}, host: 127.0.0.1{{ end }}}
        periodSeconds: 2
        timeoutSeconds: 5
        failureThreshold: 150
      readinessProbe:
        httpGet: {path: /readyz, port: health{{ if $hostNetwork }}, host: 127.0.0.1{{ end }}}
        periodSeconds: 2
        timeoutSeconds: 5
      livenessProbe:
        httpGet: {path: /healthz, port: health{{ if $hostNetwork }}, host: 127.0.0.1{{ end }}}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
          {{- if and $lowPorts $hostNetwork }}
          add: [NET_BIND_SERVICE]
          {{- end }}
      {{- $mounts := $own.extraVolumeMounts }}{{ $volumes := $own.extraVolumes }}
      {{- if $proxy }}
        {{- /* It has no size limit, since passing one evicts the pod. */}}
        {{- $mounts = append $mounts (dict "name" "request-bodies" "mountPath" "/tmp") }}
        {{- $volumes = append $volumes (dict "name" "request-bodies" "emptyDir" dict) }}
      {{- end }}
      {{- if $component.webhooks }}
        {{- $mounts = append $mounts (dict "name" "webhook-certificate" "mountPath" "/etc/signalbox/webhook" "readOnly" true) }}
        {{- $volumes = append $volumes (dict "name" "webhook-certificate" "secret" (dict "secretName" "signalbox-webhook")) }}
      {{- end }}
      {{- if has "netbird" $component.suites }}
        {{- /* Unlike a variable, a mounted Secret follows a rotation. */}}
        {{- $mounts = append $mounts (dict "name" "netbird-key" "mountPath" "/etc/signalbox/netbird" "readOnly" true) }}
        {{- $volumes = append $volumes (dict "name" "netbird-key" "secret" (dict "secretName" $values.netbird.apiKeySecret "optional" true)) }}
      {{- end }}
      {{- include "signalbox.optional" (dict "volumeMounts" $mounts) | nindent 6 }}
    {{- if $kong }}
    {{- include "signalbox.kong" $ | nindent 4 }}
    {{- $volumes = append $volumes (dict "name" "kong" "emptyDir" (dict "sizeLimit" "1Gi")) }}
    {{- end }}
  {{- include "signalbox.optional" (dict "volumes" $volumes) | nindent 2 }}
{{- end }}

{{- range $key, $component := include "signalbox.components" . | fromYaml }}
{{- $proxy := eq $key "proxy" }}
{{- $own := ternary $.Values $.Values.controllers $proxy }}
{{- $kind := ternary $.Values.kind "Deployment" $proxy }}
{{- $scaled := and $proxy $.Values.autoscaling.enabled }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  {{- include "signalbox.metadata" (list $ $component.name) | nindent 2 }}
spec:
  {{- if and (eq $kind "Deployment") (not $scaled) }}
  replicas: {{ int $own.replicas }}
  {{- end }}
  {{ ternary "strategy" "updateStrategy" (eq $kind "Deployment") }}:
    {{- if and $proxy $.Values.updateStrategy }}
    {{- toYaml $.Values.updateStrategy | nindent 4 }}
    {{- else if and $proxy (or $.Values.hostNetwork $.Values.hostPorts) }}
    {{- /* A new pod cannot start beside one that holds the node's ports. */}}
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  {{- if $proxy }}
  minReadySeconds: {{ ternary $.Values.minReadySeconds 10 (hasKey $.Values "minReadySeconds") | int }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "signalbox.selector" $key | nindent 6 }}
  template:
    {{- $pod := include "signalbox.pod" (list $ $key $component) | fromYaml }}
    {{- with $pod.Error }}{{ fail . }}{{ end }}
    {{- range $field, $value := $own.extraPodSpec }}{{ $_ := set $pod.spec $field $value }}{{ end }}
    {{- toYaml $pod | nindent 4 }}
{{- if and $own.podDisruptionBudget.enabled (eq $kind "Deployment") }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "signalbox.metadata" (list $ $component.name) | nindent 2 }}
spec:
  {{- with $own.podDisruptionBudget.minAvailable }}
  minAvailable: {{ . }}
  {{- else }}
  maxUnavailable: {{ $own.podDisruptionBudget.maxUnavailable }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "signalbox.selector" $key | nindent 6 }}
{{- end }}
{{- if $scaled }}
{{- with $.Values.autoscaling }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "signalbox.metadata" (list $ $component.name) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $component.name }}}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  {{- $metrics := .metrics }}
  {{- with .targetCPUUtilizationPercentage }}
  {{- $metrics = prepend $metrics (dict "type" "Resource" "resource" (dict "name" "cpu" "target" (dict "type" "Utilization" "averageUtilization" (int .)))) }}
  {{- end }}
  {{- include "signalbox.optional" (dict "metrics" $metrics "behavior" .behavior) | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "signalbox.prefix" . }}
  labels:
    {{- include "signalbox.labels" . | nindent 4 }}
description: Signalbox's pods, on which other pods' traffic and admission depend.
value: 1000000000
{{- end }}

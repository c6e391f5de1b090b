{{- $classes := ternary .Values.ingressClassResources list (hasKey (include "signalbox.components" . | fromYaml) "proxy") }}
{{- if and (has "alb" .Values.suites) .Values.alb.createIngressClass }}
{{- $classes = append $classes (dict "name" "alb" "controller" "ingress.k8s.aws/alb") }}
{{- end }}
{{- range $classes }}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: {{ include "signalbox.class" (list $ .name) | quote }}
  labels:
    {{- include "signalbox.labels" $ | nindent 4 }}
  {{- if .default }}
  annotations:
    ingressclass.kubernetes.io/is-default-class: "true"
  {{- end }}
spec:
  controller: {{ .controller | default (include "signalbox.controller" (list $ "signalbox.dev/ingress-controller")) | quote }}
{{- end }}
{{- if and .Values.gatewayClass (has "gateway" .Values.suites) (.Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1/GatewayClass") }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: {{ include "signalbox.class" (list . .Values.gatewayClass) | quote }}
  labels:
    {{- include "signalbox.labels" . | nindent 4 }}
spec:
  controllerName: {{ include "signalbox.controller" (list . "signalbox.dev/gateway-controller") }}
{{- end }}

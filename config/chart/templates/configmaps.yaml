{{- $config := deepCopy .Values.config }}
{{- $all := dict "signalbox-config" $config "signalbox-tcp" .Values.tcpServices "signalbox-udp" .Values.udpServices }}
{{- range $key, $headers := dict "add-headers" .Values.addHeaders "proxy-set-headers" .Values.proxySetHeaders }}
  {{- if $headers }}
    {{- $_ := set $all (print "signalbox-" $key) $headers }}
    {{- $_ := set $config $key (printf "%s/signalbox-%s" $.Release.Namespace $key) }}
  {{- end }}
{{- end }}
{{- range $name, $data := $all }}
{{- if $data }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "signalbox.metadata" (list $ $name) | nindent 2 }}
data:
  {{- range $key, $value := $data }}
  {{- /* As JSON, a large number is not written with an exponent. */}}
  {{ quote $key }}: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
The Services that lead to the proxy, as YAML by name, each with every default filled in.
`helm upgrade --reuse-values` brings no new key of values.yaml, so the defaults are here too.
*/}}
{{- define "signalbox.services" -}}
{{- $given := dict "signalbox" .Values.service }}
{{- range $name, $service := .Values.extraServices }}{{ $_ := set $given (print "signalbox-" $name) $service }}{{ end }}
{{- $services := dict }}
{{- range $name, $service := $given }}
  {{- $filled := dict "externalTrafficPolicy" "Local" "streamPorts" true "nodePorts" dict "targetPorts" dict "appProtocols" dict }}
  {{- range $key, $value := $service }}{{ $_ := set $filled $key $value }}{{ end }}
  {{- $_ := set $filled "ports" (dict "http" (dig "ports" "http" 80 $service) "https" (dig "ports" "https" 443 $service)) }}
  {{- $_ := set $services $name $filled }}
{{- end }}
{{- toYaml $services }}
{{- end }}

{{/* A Service's ports beside http and https, as a YAML list. Takes (list $ service). */}}
{{- define "signalbox.extraPorts" -}}
{{- $ := index . 0 }}{{ $service := index . 1 }}
{{- $ports := list }}
{{- $taken := dict }}
{{- range $service.extraPorts }}
  {{- $port := merge (deepCopy .) (dict "protocol" "TCP" "targetPort" .port) }}
  {{- $_ := set $taken (printf "%s/%d" $port.protocol (int .port)) true }}
  {{- $ports = append $ports $port }}
{{- end }}
{{- range $protocol, $streams := dict "TCP" $.Values.tcpServices "UDP" $.Values.udpServices }}
  {{- range $port, $_ := $streams }}
    {{- if and $service.streamPorts (not (hasKey $taken (print $protocol "/" $port))) }}
      {{- $ports = append $ports (dict "name" (print (lower $protocol) "-" $port) "protocol" $protocol "port" (int $port) "targetPort" (int $port)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toYaml $ports }}
{{- end }}

{{/* The ports that the manager takes for itself, unless traffic needs them. */}}
{{- define "signalbox.defaultPorts" -}}
{http: 8000, https: 8443, metrics: 8080, health: 8081, cluster-local: 8001, webhook: 9443, tail: 18081}
{{- end }}

{{/* The pod's ports that the values give to streams and to other servers, as a YAML list of numbers. */}}
{{- define "signalbox.userPorts" -}}
{{- $ports := list }}
{{- range $port, $_ := .Values.tcpServices }}{{ $ports = append $ports (int $port) }}{{ end }}
{{- if .Values.http3 }}{{ range $port, $_ := .Values.udpServices }}{{ $ports = append $ports (int $port) }}{{ end }}{{ end }}
{{- $defaults := include "signalbox.defaultPorts" . | fromYaml }}
{{- range include "signalbox.services" . | fromYaml }}
  {{- /* A target that is written out may mean one of the manager's own ports. A default one never does. */}}
  {{- range .extraPorts }}{{ if not .targetPort }}{{ $ports = append $ports (int .port) }}{{ end }}{{ end }}
  {{- range .targetPorts }}
    {{- if not (has (int .) (list 0 (int $defaults.http) (int $defaults.https))) }}{{ $ports = append $ports (int .) }}{{ end }}
  {{- end }}
{{- end }}
{{- uniq $ports | toYaml }}
{{- end }}

{{/* The ports on which a component listens, as YAML by name. Takes (list $ key). */}}
{{- define "signalbox.listenPorts" -}}
{{- $ := index . 0 }}
{{- $ports := dict }}
{{- $taken := list }}
{{- if eq (index . 1) "proxy" }}
  {{- $ports = merge $ports ($.Values.containerPorts | default dict) }}
  {{- if $.Values.hostNetwork }}{{ $ports = merge dict $.Values.hostPorts $ports (dict "http" 80 "https" 443) }}{{ end }}
  {{- with $.Values.healthCheckPort }}{{ $_ := set $ports "health-check" . }}{{ end }}
  {{- range include "signalbox.userPorts" $ | fromYamlArray }}{{ $taken = append $taken (int .) }}{{ end }}
  {{- range $name, $port := $ports }}
    {{- if has (int $port) $taken }}{{ fail (printf "the pod's port %d is wanted for %s and for something else; change one of them" (int $port) $name) }}{{ end }}
    {{- $taken = append $taken (int $port) }}
  {{- end }}
{{- end }}
{{- range $name, $default := include "signalbox.defaultPorts" $ | fromYaml }}
  {{- range untilStep (int $default) 20000 1000 }}
    {{- if not (or (hasKey $ports $name) (has . $taken)) }}
      {{- $_ := set $ports $name . }}
      {{- $taken = append $taken . }}
    {{- end }}
  {{- end }}
  {{- if not (hasKey $ports $name) }}{{ fail (printf "no port is left for %s; free %d" $name (int $default)) }}{{ end }}
{{- end }}
{{- toYaml $ports }}
{{- end }}

{{/*
A Service's targetPort. One of the manager's default ports is given by name, since a
pod from before an upgrade may still have its metrics there. Takes (list $ target protocol).
*/}}
{{- define "signalbox.targetPort" -}}
{{- $ := index . 0 }}{{ $target := index . 1 }}
{{- $displaced := false }}
{{- range include "signalbox.displacingPorts" $ | fromYamlArray }}{{ if eq (int .) (int $target) }}{{ $displaced = true }}{{ end }}{{ end }}
{{- if and $displaced (eq (index . 2) "TCP") }}tcp-{{ int $target }}{{ else }}{{ toJson $target }}{{ end }}
{{- end }}

{{/* The user's ports that are also default ones of the manager, as a YAML list. */}}
{{- define "signalbox.displacingPorts" -}}
{{- $ports := list }}
{{- $defaults := include "signalbox.defaultPorts" . | fromYaml | values }}
{{- range include "signalbox.userPorts" . | fromYamlArray }}{{ if has . $defaults }}{{ $ports = append $ports . }}{{ end }}{{ end }}
{{- toYaml $ports }}
{{- end }}

{{/* All of a Service's ports, as a YAML list. Takes (list $ service). */}}
{{- define "signalbox.servicePorts" -}}
{{- $ := index . 0 }}{{ $service := index . 1 }}
{{- $ports := list }}
{{- range $name, $port := $service.ports }}
  {{- if $port }}
    {{- $ports = append $ports (dict "name" $name "port" $port "targetPort" (get $service.targetPorts $name | default $name)
      "nodePort" (get $service.nodePorts $name) "appProtocol" (get $service.appProtocols $name)) }}
  {{- end }}
{{- end }}
{{- if and $.Values.http3 $service.ports.https }}
  {{- $ports = append $ports (dict "name" "http3" "port" $service.ports.https "protocol" "UDP" "targetPort" "http3" "nodePort" $service.nodePorts.https) }}
{{- end }}
{{- range concat $ports (include "signalbox.extraPorts" . | fromYamlArray) }}
- {{- include "signalbox.optional" (omit . "targetPort" (ternary "nodePort" "" (eq $service.type "ClusterIP"))) | nindent 2 }}
  targetPort: {{ include "signalbox.targetPort" (list $ .targetPort (.protocol | default "TCP")) }}
{{- end }}
{{- end }}

{{/* The ports of the container that takes traffic, as a YAML list. */}}
{{- define "signalbox.trafficPorts" -}}
{{- $listen := include "signalbox.listenPorts" (list . "proxy") | fromYaml }}
{{- $ports := list }}
{{- range list "http" "https" }}
  {{- $ports = append $ports (dict "name" . "containerPort" (get $listen .) "hostPort" (get $.Values.hostPorts .)) }}
{{- end }}
{{- if .Values.http3 }}
  {{- $ports = append $ports (dict "name" "http3" "containerPort" $listen.https "protocol" "UDP" "hostPort" .Values.hostPorts.https) }}
{{- end }}
{{- $others := dict }}
{{- range include "signalbox.displacingPorts" . | fromYamlArray }}
  {{- $_ := set $others (printf "TCP/%d" (int .)) (dict "name" (printf "tcp-%d" (int .)) "containerPort" .) }}
{{- end }}
{{- if and .Values.hostPorts (ne (toString .Values.extraHostPorts) "false") }}
  {{- range include "signalbox.extraPorts" (list . (include "signalbox.services" . | fromYaml).signalbox) | fromYamlArray }}
    {{- if int .targetPort }}
      {{- $key := printf "%s/%d" .protocol (int .targetPort) }}
      {{- $port := dict "containerPort" .targetPort "hostPort" (ternary .targetPort .port $.Values.hostNetwork) "protocol" .protocol }}
      {{- $_ := set $others $key (merge $port (get $others $key | default dict)) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- range $others }}{{ $ports = append $ports . }}{{ end }}
{{- range $ports }}
- {{- include "signalbox.optional" . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Those of a list of ports whose number is there for both TCP and UDP, as a YAML list. Takes (list ports key). */}}
{{- define "signalbox.sharedPorts" -}}
{{- $ports := index . 0 }}{{ $key := index . 1 }}
{{- $counts := dict }}
{{- range $ports }}{{ $number := get . $key | int | toString }}{{ $_ := set $counts $number (add1 (get $counts $number)) }}{{ end }}
{{- $shared := list }}
{{- range $ports }}{{ if gt (get $counts (get . $key | int | toString)) 1 }}{{ $shared = append $shared . }}{{ end }}{{ end }}
{{- toYaml $shared }}
{{- end }}

{{/*
What follows the name of the container that takes traffic. A client-side patch tells ports apart by number alone, and
would merge TCP into UDP. So the name changes with such ports, which has the container replaced whole.
*/}}
{{- define "signalbox.containerSuffix" -}}
{{- with include "signalbox.sharedPorts" (list (include "signalbox.trafficPorts" . | fromYamlArray) "containerPort") | fromYamlArray -}}
-{{ toJson . | sha256sum | trunc 5 }}
{{- end }}
{{- end }}

{{/* Is not empty if the proxy listens on a port below 1024. */}}
{{- define "signalbox.lowPorts" -}}
{{- $ports := concat (include "signalbox.listenPorts" (list . "proxy") | fromYaml | values) (include "signalbox.userPorts" . | fromYamlArray) (keys .Values.udpServices) }}
{{- range include "signalbox.services" . | fromYaml }}{{ range .extraPorts }}{{ $ports = append $ports .targetPort }}{{ end }}{{ end }}
{{- range $ports }}{{ if and (int .) (lt (int .) 1024) }}true{{ end }}{{ end }}
{{- end }}

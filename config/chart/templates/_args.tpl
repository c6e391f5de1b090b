{{/* The manager's arguments, as a YAML list. Takes (list $ key component). */}}
{{- define "signalbox.args" -}}
{{- $ := index . 0 }}{{ $key := index . 1 }}{{ $component := index . 2 }}{{ $values := $.Values }}
{{- $args := list "manager" "--leader-elect" "--runtime-namespace=$(POD_NAMESPACE)" }}
{{- $addresses := include "signalbox.addresses" (list $ $key) | fromYaml }}
{{- /* A flag whose value is empty is left out. */}}
{{- $flags := dict "suites" (join "," $component.suites) "watch-namespace" (join "," $values.watchNamespaces) "share-address-with" (join "," $values.shareAddressWith) "trusted-namespaces" (join "," $values.trustedNamespaces) }}
{{- $flags = merge $flags (dict "installation" (include "signalbox.installation" $) "host-hold" $values.hostHold "health-probe-bind-address" $addresses.health "metrics-bind-address" $addresses.metrics) }}
{{- if and $component.webhooks (ne $addresses.webhook ":9443") }}{{ $_ := set $flags "webhook-bind-address" $addresses.webhook }}{{ end }}
{{- if eq $key "proxy" }}{{ $_ := set $flags "tail-port" (trimPrefix ":" $addresses.tail) }}{{ end }}
{{- if $values.metrics.secure }}{{ $args = append $args "--metrics-secure" }}{{ end }}
{{- if $component.webhooks }}{{ $_ := set $flags "webhook-cert-path" "/etc/signalbox/webhook" }}{{ end }}

{{- if eq $key "controllers" }}
  {{- /* Webhooks keep answering until the API server has stopped calling the pod. */}}
  {{- $flags = merge $flags (dict "leader-election-id" $component.name "shutdown-delay" "10s" "cluster-name" $values.clusterName "aws-vpc-id" $values.alb.vpcID "aws-cluster-name" $values.alb.clusterName) }}
  {{- if has "netbird" $component.suites }}
    {{- $args = append $args "--netbird-api-key-optional" }}
    {{- $flags = merge $flags (dict "netbird-api-key-file" "/etc/signalbox/netbird/NB_API_KEY" "netbird-router-namespace" $values.netbird.routerNamespace) }}
  {{- end }}
{{- else }}
  {{- $classes := list }}{{ $secrets := $values.sharedSecrets }}
  {{- range $values.ingressClasses }}{{ $classes = append $classes (include "signalbox.class" (list $ .)) }}{{ end }}
  {{- if has "app-routing" $values.suites }}
    {{- $classes = append $classes "webapprouting.kubernetes.azure.com" }}
    {{- $secrets = append $secrets "kube-system/osm-ingress-client-cert" }}
  {{- end }}
  {{- if ne (join "," $classes) "signalbox" }}{{ $args = append $args (print "--ingress-class=" (join "," $classes)) }}{{ end }}
  {{- $owners := list }}
  {{- range $host, $namespace := $values.hostOwners }}{{ $owners = append $owners (print $host "=" $namespace) }}{{ end }}
  {{- if $values.http3 }}{{ $args = append $args "--http3" }}{{ end }}
  {{- if ne (get $addresses "cluster-local") ":8001" }}{{ $_ := set $flags "cluster-local-address" (get $addresses "cluster-local") }}{{ end }}
  {{- $flags = merge $flags (dict
    "http-address" $addresses.http
    "https-address" $addresses.https
    "balancer-health-bind-address" (get $addresses "health-check")
    "shutdown-delay" (printf "%ds" (int $values.shutdown.delaySeconds))
    "shutdown-timeout" (printf "%ds" (int $values.shutdown.timeoutSeconds))
    "side-by-side-class" (join "," $values.sideBySideClasses)
    "host-owners" (join "," $owners)
    "shared-secrets" (join "," $secrets)
    "default-certificate" $values.defaultCertificate
    "publish-address" (join "," $values.publishAddresses)
    "publish-service" (ternary "$(POD_NAMESPACE)/signalbox" "" (empty $values.publishAddresses))
    "configmap" (ternary $values.existingConfigMap "$(POD_NAMESPACE)/signalbox-config" (not (or $values.config $values.addHeaders $values.proxySetHeaders)))
    "tcp-services-configmap" (ternary "" "$(POD_NAMESPACE)/signalbox-tcp" (empty $values.tcpServices))
    "udp-services-configmap" (ternary "" "$(POD_NAMESPACE)/signalbox-udp" (empty $values.udpServices))
    "cluster-local-service" (ternary "$(POD_NAMESPACE)/signalbox-cluster-local" "" (has "knative" $values.suites))) }}
  {{- if eq $values.dataplane "kong" }}{{ $flags = merge $flags (dict "dataplane" "kong" "kong-admin-url" "http://127.0.0.1:8444") }}{{ end }}
{{- end }}

{{- range $flag, $value := $flags }}{{ if $value }}{{ $args = append $args (printf "--%s=%s" $flag $value) }}{{ end }}{{ end }}
{{- concat $args (ternary $values $values.controllers (eq $key "proxy")).extraArgs | toYaml }}
{{- end }}

{{/* The addresses on which a component listens, as YAML by port name. Takes (list $ key). */}}
{{- define "signalbox.addresses" -}}
{{- $values := (first .).Values }}
{{- $hosts := dict }}
{{- if and (eq (index . 1) "proxy") $values.hostNetwork }}
  {{- /* A node's addresses may be public, so only traffic is taken on all of them. */}}
  {{- $node := "[$(POD_IP)]" }}{{ $loopback := "127.0.0.1" }}
  {{- $scraped := or $values.privateNodeIPs $values.metrics.secure $values.metrics.serviceMonitor.enabled }}
  {{- $hosts = dict "health" $loopback "webhook" $node "metrics" (ternary $node $loopback $scraped) "cluster-local" (ternary $node $loopback (eq (toString $values.privateNodeIPs) "true")) }}
{{- end }}
{{- range $name, $port := include "signalbox.listenPorts" . | fromYaml }}
{{ $name }}: {{ printf "%s:%d" (get $hosts $name) (int $port) | quote }}
{{- end }}
{{- end }}

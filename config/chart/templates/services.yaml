{{/*
Stops an upgrade that would lose a port. Takes (list $ name ports).

A client-side patch, which is Helm 3's and that of a release that Helm 3 installed, tells ports apart
by number alone. It cannot add or change a port whose number the other protocol has too.
*/}}
{{- define "signalbox.checkPatch" }}
{{- $ := index . 0 }}{{ $name := index . 1 }}{{ $wanted := index . 2 }}
{{- $shared := include "signalbox.sharedPorts" (list $wanted "port") | fromYamlArray }}
{{- $live := lookup "v1" "Service" $.Release.Namespace $name }}
{{- $serverSide := false }}
{{- range dig "metadata" "managedFields" list $live }}
  {{- if and (eq .manager "helm") (eq .operation "Apply") (semverCompare ">=4.0.0-0" $.Capabilities.HelmVersion.Version) }}{{ $serverSide = true }}{{ end }}
{{- end }}
{{- if and $live (not $serverSide) }}
  {{- range $port := $shared }}
    {{- $inPlace := false }}
    {{- range $live.spec.ports }}
      {{- if eq (merge (deepCopy $port) . | toJson) (toJson .) }}
        {{- if eq .protocol ($port.protocol | default "TCP") }}{{ $inPlace = true }}{{ end }}
      {{- end }}
    {{- end }}
    {{- if not $inPlace }}
      {{- $patch := dict "spec" (dict "ports" $wanted) | toJson }}
      {{- fail (printf "Service %s is to have port %d for both TCP and UDP, and Helm's client-side patch would drop one. Run this, and then upgrade again: kubectl --namespace=%s patch service %s --type=merge --patch='%s'" $name (int $port.port) $.Release.Namespace $name $patch) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{- if (include "signalbox.components" . | fromYaml).proxy }}
{{- range $name, $service := include "signalbox.services" . | fromYaml }}
{{- $ports := include "signalbox.servicePorts" (list $ $service) | fromYamlArray }}
{{- if not $ports }}{{ fail (printf "Service %s would have no port; give it one under ports or extraPorts" $name) }}{{ end }}
{{- $seen := dict }}
{{- range $ports }}
  {{- $key := printf "%s port %d" (.protocol | default "TCP") (int .port) }}
  {{- if hasKey $seen $key }}{{ fail (printf "Service %s would have %s twice, as %s and %s; change one of them" $name $key (get $seen $key) .name) }}{{ end }}
  {{- $_ := set $seen $key .name }}
{{- end }}
{{- include "signalbox.checkPatch" (list $ $name $ports) }}
{{- $spec := pick . "type" "externalIPs" "ipFamilyPolicy" }}
{{- if ne .type "ClusterIP" }}{{ $spec = merge $spec (pick . "externalTrafficPolicy") }}{{ end }}
{{- if eq .type "LoadBalancer" }}{{ $spec = merge $spec (pick . "loadBalancerClass" "loadBalancerIP" "loadBalancerSourceRanges") }}{{ end }}
{{- $spec = include "signalbox.optional" $spec | fromYaml }}
{{- range $key, $value := .extraSpec }}{{ $_ := set $spec $key $value }}{{ end }}
{{- $_ := set $spec "selector" (include "signalbox.selector" "proxy" | fromYaml) }}
{{- $_ := set $spec "ports" $ports }}
---
apiVersion: v1
kind: Service
metadata:
  {{- merge (include "signalbox.metadata" (list $ $name) | fromYaml) (include "signalbox.optional" (pick . "labels" "annotations") | fromYaml) | toYaml | nindent 2 }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "signalbox.metadata" (list . "signalbox-metrics") | nindent 2 }}
spec:
  clusterIP: None
  {{- /* A replica that is not ready is the one whose metrics say why. */}}
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: signalbox
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- if has "knative" .Values.suites }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "signalbox.metadata" (list . "signalbox-cluster-local") | nindent 2 }}
spec:
  selector:
    {{- include "signalbox.selector" "proxy" | nindent 4 }}
  ports:
    - {name: http2, port: 80, targetPort: cluster-local, appProtocol: kubernetes.io/h2c}
{{- end }}

{{- /* What the schema cannot say. */}}
{{- with .Values }}
{{- if and .config .existingConfigMap }}{{ fail "config and existingConfigMap are both set; keep one" }}{{ end }}
{{- if and .autoscaling.enabled (eq .kind "DaemonSet") }}{{ fail "autoscaling.enabled: a DaemonSet cannot be scaled; set kind to Deployment" }}{{ end }}
{{- if gt (int .autoscaling.minReplicas) (int .autoscaling.maxReplicas) }}{{ fail "autoscaling.minReplicas is above autoscaling.maxReplicas" }}{{ end }}
{{- if and (has "alb" .suites) (not (and (or .clusterName .alb.clusterName) .alb.vpcID)) }}{{ fail "suites: alb needs clusterName or alb.clusterName, and alb.vpcID" }}{{ end }}
{{- if and (has "gateway-services" .suites) (not (has "gateway" .suites)) }}{{ fail "suites: gateway-services needs gateway" }}{{ end }}
{{- if and .http3 (eq .dataplane "kong") }}{{ fail "http3 needs dataplane: builtin" }}{{ end }}
{{- if and .hostNetwork (eq .dataplane "kong") }}{{ fail "hostNetwork would open Kong's Admin API to the node; use hostPorts alone" }}{{ end }}
{{- if and .existingConfigMap (or .addHeaders .proxySetHeaders) }}{{ fail "addHeaders and proxySetHeaders cannot go into existingConfigMap; name their ConfigMaps in it" }}{{ end }}
{{- range concat .extraArgs .controllers.extraArgs }}
  {{- if hasPrefix "--suites" . }}{{ fail "extraArgs: a suite named with --suites would have no role; list it in suites" }}{{ end }}
  {{- if hasPrefix "--installation" . }}{{ fail "extraArgs: the classes would not follow --installation; set installation" }}{{ end }}
{{- end }}
{{- end }}

{{- $installation := include "signalbox.installation" . }}
{{- if and $installation (has $installation .Values.found.others) }}
  {{- fail (printf "installation: another release is named %s; give this one a name of its own" $installation) }}
{{- end }}
{{- /* These suites have no class, so two installations would both act on every object. A binding for the whole cluster shows another's. */}}
{{- range $suite := ternary .Values.suites list (not (empty $installation)) }}
  {{- if has $suite (list "alb" "app-routing" "netbird" "network-policy") }}
    {{- range (lookup "rbac.authorization.k8s.io/v1" "ClusterRoleBinding" "" "").items }}
      {{- $ours := eq (dig "annotations" "meta.helm.sh/release-namespace" "" .metadata) $.Release.Namespace }}
      {{- if and (contains "signalbox" .metadata.name) (hasSuffix (print "-" $suite) .metadata.name) (not $ours) }}
        {{- fail (printf "suites: another installation runs %s for the whole cluster, as the ClusterRoleBinding %s shows; run it in only one, or give both their own watchNamespaces" $suite .metadata.name) }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}

{{/*
Looks once for the installations in the cluster, and leaves the result in .Values.found:
own is this release's name for itself, if it is installed, and others are the names of the rest.
Every installation has one role for its lease, which bears its name as a label.
*/}}
{{- define "signalbox.findInstallations" -}}
{{- if not .Values.found }}
  {{- $found := dict "others" list }}
  {{- range (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "").items }}
    {{- if and (contains "signalbox" .metadata.name) (hasSuffix "-leader-election" .metadata.name) }}
      {{- $name := dig "labels" "signalbox.dev/installation" "" .metadata }}
      {{- $sameRelease := eq (dig "annotations" "meta.helm.sh/release-name" "" .metadata) $.Release.Name }}
      {{- $sameNamespace := eq (dig "annotations" "meta.helm.sh/release-namespace" "" .metadata) $.Release.Namespace }}
      {{- if and $sameRelease $sameNamespace }}
        {{- $_ := set $found "own" $name }}
      {{- else }}
        {{- $_ := set $found "others" (append $found.others $name) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- $_ := set .Values "found" $found }}
{{- end }}
{{- end }}

{{/* The value of --installation, which may be empty. */}}
{{- define "signalbox.installation" -}}
{{- include "signalbox.findInstallations" . }}
{{- if .Values.installation }}
  {{- .Values.installation }}
{{- else if hasKey .Values.found "own" }}
  {{- .Values.found.own }}
{{- else if has "" .Values.found.others }}
  {{- $name := ternary .Release.Namespace .Release.Name (eq .Release.Name "signalbox") }}
  {{- $name | trimPrefix "signalbox-" | trimSuffix "-signalbox" | replace "." "-" | trunc 40 | trimSuffix "-" }}
{{- end }}
{{- end }}

{{/* A class's name, with signalbox standing for the installation's own. Takes (list $ name). */}}
{{- define "signalbox.class" -}}
{{- $name := index . 1 }}
{{- $installation := include "signalbox.installation" (first .) }}
{{- if and $installation (eq $name "signalbox") }}signalbox-{{ $installation }}{{ else }}{{ $name }}{{ end }}
{{- end }}

{{/* The installation's form of a controller name. Takes (list $ name). */}}
{{- define "signalbox.controller" -}}
{{ list (index . 1) (include "signalbox.installation" (first .)) | compact | join "/" }}
{{- end }}

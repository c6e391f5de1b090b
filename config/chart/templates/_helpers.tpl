{{/*
Objects in the release's namespace have the same names and selectors as those of config/default.
Only cluster-scoped ones start with this, so that each namespace can have a release.
*/}}
{{- define "signalbox.prefix" -}}
{{- with include "signalbox.installation" . -}}
signalbox-{{ . }}
{{- else -}}
{{ ternary .Release.Name (print .Release.Name "-signalbox") (contains "signalbox" .Release.Name) }}
{{- end }}
{{- end }}

{{- define "signalbox.labels" -}}
app.kubernetes.io/name: signalbox
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- with include "signalbox.installation" . }}
signalbox.dev/installation: {{ quote . }}
{{- end }}
{{- end }}

{{/* The start of a namespaced object's metadata. Takes (list $ name). */}}
{{- define "signalbox.metadata" -}}
name: {{ index . 1 }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "signalbox.labels" (first .) | nindent 2 }}
{{- end }}

{{/* Takes a component's name. */}}
{{- define "signalbox.selector" -}}
app.kubernetes.io/name: signalbox
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Prints the fields of a dict that are not empty. */}}
{{- define "signalbox.optional" -}}
{{- $set := dict }}
{{- range $key, $value := . }}{{ if $value }}{{ $_ := set $set $key $value }}{{ end }}{{ end }}
{{- if $set }}{{ toYaml $set }}{{ end }}
{{- end }}

{{/*
The components that run, proxy and controllers, as YAML. Each has the name of its workload and
service account, its suites, and the files of its webhooks by suite.
*/}}
{{- define "signalbox.components" -}}
{{- $table := .Files.Get "generated/suites.yaml" | fromYaml }}
{{- $known := list }}
{{- range $name, $suite := $table }}{{ if $suite.runnable }}{{ $known = append $known $name }}{{ end }}{{ end }}
{{- $components := dict }}
{{- range $name := .Values.suites }}
  {{- if not (has $name $known) }}{{ fail (printf "suites: there is no suite %q; choose from %s" $name (join ", " $known)) }}{{ end }}
  {{- $suite := get $table $name }}
  {{- $key := ternary "controllers" "proxy" $suite.creates }}
  {{- $component := get $components $key | default (dict "name" (ternary "signalbox-controllers" "signalbox" $suite.creates) "suites" list "webhooks" dict) }}
  {{- $_ := set $component "suites" (append $component.suites $name) }}
  {{- range $file := $suite.webhooks }}
    {{- range ($.Files.Get $file | fromYaml).webhooks }}
      {{- if or $.Values.webhooks.optional (eq .failurePolicy "Fail") }}{{ $_ := set $component.webhooks $name $suite.webhooks }}{{ end }}
    {{- end }}
  {{- end }}
  {{- $_ := set $components $key $component }}
{{- end }}
{{- toYaml $components }}
{{- end }}

{{/* The release's name, which leaves room for the suffixes of Services and pods. */}}
{{- define "duckseal.name" -}}
{{- if not (regexMatch "^[a-z]([a-z0-9-]{0,48}[a-z0-9])?$" .Release.Name) -}}
{{- fail "Name the release with up to 50 small letters, digits and hyphens, the first a letter." -}}
{{- end -}}
{{- .Release.Name -}}
{{- end -}}

{{- define "duckseal.labels" -}}
app.kubernetes.io/name: duckseal
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* From this file a launcher learns its addresses, and the replicas to which it passes cancel requests. */}}
{{- define "duckseal.fleet" -}}
{{- $name := include "duckseal.name" . -}}
{{- $ip := ternary (printf "[%s]" .Values.bind) .Values.bind (contains ":" .Values.bind) -}}
version = 1
# Unused: the analysts' Service is the balancer.
listen = "{{ $ip }}:{{ int .Values.analystService.port }}"
{{- range until (int .Values.replicas) }}

[replicas.{{ $name }}-{{ . }}]
address = "{{ $name }}-{{ . }}.{{ $name }}-pods:{{ int $.Values.port }}"
listen = "{{ $ip }}:{{ int $.Values.port }}"
monitor = "{{ $ip }}:{{ int $.Values.monitorPort }}"
{{- end }}
{{- end -}}

apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "duckseal.name" . }}-fleet
  labels: {{- include "duckseal.labels" . | nindent 4 }}
data:
  fleet.toml: |
    {{- include "duckseal.fleet" . | nindent 4 }}

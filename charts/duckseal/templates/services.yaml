{{- $name := include "duckseal.name" . }}
# For analysts: only the replicas that are ready.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name | quote }}
  labels: {{- include "duckseal.labels" . | nindent 4 }}
  annotations: {{ toJson .Values.analystService.annotations }}
spec:
  type: {{ .Values.analystService.type }}
  selector: {{- include "duckseal.labels" . | nindent 4 }}
  ports:
    - {name: postgres, port: {{ int .Values.analystService.port }}, targetPort: postgres}
---
# The pods' own names, for each other and for Prometheus. No other Service has the monitor, which authenticates nobody.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-pods
  labels: {{- include "duckseal.labels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "duckseal.labels" . | nindent 4 }}
  ports:
    - {name: postgres, port: {{ int .Values.port }}, targetPort: postgres}
    - {name: monitor, port: {{ int .Values.monitorPort }}, targetPort: monitor}
{{- range until (int .Values.replicas) }}
---
# For the owner. A locked replica is not ready, and would stay so for ever if its Service waited for that.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-{{ . }}
  labels: {{- include "duckseal.labels" $ | nindent 4 }}
  annotations: {{ toJson $.Values.ownerServices.annotations }}
spec:
  type: {{ $.Values.ownerServices.type }}
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: {{ $name }}-{{ . }}
  ports:
    - {name: postgres, port: {{ int $.Values.port }}, targetPort: postgres}
{{- end }}

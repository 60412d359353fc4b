apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "duckseal.name" . | quote }}
  labels: {{- include "duckseal.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  # Otherwise an owner's lock would keep every node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "duckseal.labels" . | nindent 6 }}

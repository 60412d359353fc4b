{{- if not (and .Values.image.repository .Values.image.digest) }}
{{- fail "Set image.repository, and the image.digest that `duckseal build --oci` printed." }}
{{- end }}
{{- if not (and .Values.memoryMiB .Values.cpus) }}
{{- fail "Set memoryMiB and cpus, as `duckseal build --oci` printed them." }}
{{- end }}
{{- if not (or .Values.data.claim .Values.bucket.secret .Values.bucket.useMetadataService .Values.serviceAccount) }}
{{- fail "The replicas cannot reach a dataset. Set data.claim for a folder, or bucket.secret for a bucket." }}
{{- end }}
{{- if eq (int .Values.port) (int .Values.monitorPort) }}
{{- fail "port and monitorPort are the same. Change one." }}
{{- end }}

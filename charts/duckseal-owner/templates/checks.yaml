{{- if not (and .Values.image.repository .Values.image.digest) }}
{{- fail "Set image.repository, and the image.digest that `duckseal owner image` printed." }}
{{- end }}
{{- if not .Values.servers }}
{{- fail "Set servers to the HOST:PORT of each replica." }}
{{- end }}
{{- if not .Values.storage.claim }}
{{- fail "Set storage.claim to the PersistentVolumeClaim that has the owner's folder and the key file." }}
{{- end }}

{{- define "duckseal-owner.labels" -}}
app.kubernetes.io/name: duckseal-owner
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}
# One service runs for an owner's folder. Unlike a Deployment, a StatefulSet never has two pods of one name.
# It listens on no port, so it has no Service and no probe. It ends by itself when it cannot go on.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "duckseal-owner.labels" . | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ .Release.Name | quote }}
  selector:
    matchLabels: {{- include "duckseal-owner.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "duckseal-owner.labels" . | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with .Values.serviceAccount }}
      serviceAccountName: {{ toJson . }}
      {{- end }}
      imagePullSecrets:
        {{- range .Values.image.pullSecrets }}
        - name: {{ toJson . }}
        {{- end }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      # No fsGroup: the kubelet would make every private key readable to that group.
      securityContext:
        runAsNonRoot: true
        runAsUser: {{ int .Values.storage.user }}
        runAsGroup: {{ int .Values.storage.group }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: owner
          image: {{ printf "%s@%s" .Values.image.repository .Values.image.digest | toJson }}
          workingDir: {{ toJson .Values.storage.mountPath }}
          # Kubernetes would expand $(NAME) in these, even to a credential, and reads $$ as $.
          args:
            - owner
            - serve
            {{- range concat (list (printf "--folder=%s" .Values.storage.folder)) .Values.options .Values.servers }}
            - {{ replace "$" "$$" . | toJson }}
            {{- end }}
          env:
            - {name: HOME, value: {{ replace "$" "$$" .Values.storage.mountPath | toJson }}}
            {{- if not .Values.credentials.useMetadataService }}
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
            {{- end }}
          {{- with .Values.credentials.secret }}
          envFrom:
            - secretRef: {name: {{ toJson . }}}
          {{- end }}
          # The requests default to these, and Kubernetes gives such a pod no swap.
          resources:
            limits:
              cpu: {{ int .Values.cpus }}
              memory: {{ int .Values.memoryMiB }}Mi
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: storage, mountPath: {{ toJson .Values.storage.mountPath }}}
      volumes:
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
        - name: storage
          persistentVolumeClaim: {claimName: {{ toJson .Values.storage.claim }}}

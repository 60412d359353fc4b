{{- $name := include "duckseal.name" . }}
{{- $isSgx := eq .Values.runtime "sgx" }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name | quote }}
  labels: {{- include "duckseal.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  serviceName: {{ $name }}-pods
  # Otherwise the second replica would not start until the owner has unlocked the first.
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  selector:
    matchLabels: {{- include "duckseal.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "duckseal.labels" . | nindent 8 }}
      annotations:
        # A launcher reads that file only as it starts.
        checksum/fleet: {{ include "duckseal.fleet" . | sha256sum | quote }}
        prometheus.io/scrape: "true"
        prometheus.io/port: "{{ int .Values.monitorPort }}"
    spec:
      # The pause below, 30 s for running queries, and time to end.
      terminationGracePeriodSeconds: 50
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
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "duckseal.labels" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        supplementalGroups: {{ toJson .Values.sgx.groups }}
        seccompProfile: {{ toJson .Values.seccompProfile }}
      containers:
        - name: server
          image: {{ printf "%s@%s" .Values.image.repository .Values.image.digest | toJson }}
          # They follow the image's own `duckseal run DEPLOYMENT`.
          args:
            - --runtime={{ .Values.runtime }}
            - --fleet=/fleet/fleet.toml
            - --replica=$(POD_NAME)
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            {{- if not .Values.bucket.useMetadataService }}
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
            {{- end }}
          {{- with .Values.bucket.secret }}
          envFrom:
            - secretRef: {name: {{ toJson . }}}
          {{- end }}
          ports:
            - {name: postgres, containerPort: {{ int .Values.port }}}
            - {name: monitor, containerPort: {{ int .Values.monitorPort }}}
          # The requests default to these.
          resources:
            limits:
              cpu: {{ int .Values.cpus }}
              {{- if $isSgx }}
              memory: {{ int .Values.launcherMiB }}Mi
              sgx.intel.com/epc: {{ int .Values.memoryMiB }}Mi
              sgx.intel.com/enclave: 1
              {{- else }}
              memory: {{ add (int .Values.memoryMiB) (int .Values.launcherMiB) }}Mi
              {{- end }}
          # The monitor itself waits 2 s for the server.
          readinessProbe:
            httpGet: {path: /ready, port: monitor}
            periodSeconds: 1
            timeoutSeconds: 3
            failureThreshold: 2
          # Not a startup probe, since the launcher loads the enclave again after a crash.
          livenessProbe:
            httpGet: {path: /live, port: monitor}
            periodSeconds: 10
            timeoutSeconds: 3
            failureThreshold: {{ div (add (int .Values.loadSeconds) 19) 10 }}
          # A server refuses clients once it has SIGTERM, so the Service must have dropped it by then.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: fleet, mountPath: /fleet, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: spill, mountPath: /spill}
            - {name: audit, mountPath: /audit}
            {{- if .Values.data.claim }}
            - {name: data, mountPath: /data, readOnly: true, subPath: {{ toJson .Values.data.subPath }}}
            {{- end }}
            {{- if $isSgx }}
            - {name: aesmd, mountPath: /var/run/aesmd, readOnly: true}
            {{- end }}
      volumes:
        - name: fleet
          configMap: {name: {{ $name }}-fleet}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
        {{- with .Values.data.claim }}
        - name: data
          persistentVolumeClaim: {claimName: {{ toJson . }}, readOnly: true}
        {{- end }}
        {{- if and $isSgx .Values.sgx.aesmdClaim }}
        - name: aesmd
          persistentVolumeClaim: {claimName: {{ toJson .Values.sgx.aesmdClaim }}, readOnly: true}
        {{- else if $isSgx }}
        - name: aesmd
          hostPath: {path: /var/run/aesmd, type: Directory}
        {{- end }}
  volumeClaimTemplates:
    {{- range $volume := list "audit" "spill" }}
    {{- $claim := get $.Values $volume }}
    - metadata:
        name: {{ $volume }}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $claim.storageClass }}
        storageClassName: {{ toJson . }}
        {{- end }}
        resources:
          requests: {storage: {{ toJson $claim.size }}}
    {{- end }}

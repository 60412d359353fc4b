# Whoever administers this cluster can read the keys. Never install this chart in the operator's.
# docs/reference/containers.md explains the values.

# From your own `duckseal owner image`, and not from the operator.
image:
  repository: ""
  digest: ""
  pullSecrets: []
# HOST:PORT of each replica, and not of a balancer.
servers: []
# Further options of `duckseal owner serve`, such as --pccs=URL.
options: []

# Your own PersistentVolumeClaim, with the owner's folder, the key file, and the dataset unless that is in a bucket.
storage:
  claim: ""
  # The service's working folder and home folder.
  mountPath: /storage
  folder: owner
  # Those of the files. The chart changes neither their owner nor their modes.
  user: 65532
  group: 65532

# A Secret with the variables for a bucket or a KMS. Credentials are never values.
credentials:
  secret: ""
  # Lets the service ask the cloud's metadata service, as some workload identities need.
  useMetadataService: false
# An existing one, for a cloud's workload identity.
serviceAccount: ""

memoryMiB: 1024
cpus: 1
nodeSelector: {}
tolerations: []

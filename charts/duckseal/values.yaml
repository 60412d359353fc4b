# docs/reference/containers.md explains these. `duckseal build --oci` prints the first five, apart from the repository.
image:
  repository: ""
  digest: ""
  pullSecrets: []
# sgx, or one of the two that protect nothing from the host: direct and native.
runtime: sgx
# The server's own memory. Under SGX it is taken from the EPC.
memoryMiB: 0
cpus: 0

# For the launcher and a bucket's gateway, on top of memoryMiB.
launcherMiB: 1024
replicas: 2
# How long an enclave may take to load, and so not answer, before it is restarted.
loadSeconds: 600

# For a dataset in a folder: a PersistentVolumeClaim that every replica can read.
data:
  claim: ""
  subPath: ""
# For a dataset in a bucket: a Secret with the variables of docs/reference/buckets.md. Credentials are never values.
bucket:
  secret: ""
  # Lets a replica without credentials ask the cloud's metadata service, as some workload identities need.
  useMetadataService: false
# An existing one, for a cloud's workload identity.
serviceAccount: ""

# Each replica gets a claim of each kind. They outlast the release. An empty class is the cluster's default.
audit:
  size: 10Gi
  storageClass: ""
spill:
  size: 100Gi
  storageClass: ""

sgx:
  # A claim on the folder of aesmd's socket. Without it, the node's /var/run/aesmd is mounted, which only the
  # Pod Security level "privileged" admits.
  aesmdClaim: ""
  # The numbers of the nodes' groups that may open /dev/sgx_enclave and that socket, unless everyone may.
  groups: []

# "::" in an IPv6 cluster.
bind: 0.0.0.0
port: 5433
monitorPort: 9433
# One address for analysts, which leads to the replicas that are unlocked.
analystService:
  type: ClusterIP
  port: 5432
  annotations: {}
# An address for each replica, locked or not. An owner outside the cluster needs LoadBalancer or NodePort.
ownerServices:
  type: ClusterIP
  annotations: {}

# The direct runtime needs a profile that lets it call personality(ADDR_NO_RANDOMIZE).
seccompProfile:
  type: RuntimeDefault
nodeSelector: {}
tolerations: []

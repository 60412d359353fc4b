"""Kubernetes' API server with etcd, on loopback. Without nodes and controllers, it admits pods and runs none."""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from duckseal.base.processes import die_with_parent
from tests.harness.network import free_addresses
from tests.harness.waiting import wait_until


class Cluster:
    def __init__(self, folder, address, token):
        self._url, self._session = f"https://{address}", requests.Session()
        self._session.trust_env, self._session.verify = False, str(folder / "apiserver.crt")
        self._session.headers["Authorization"] = f"Bearer {token}"
        self.kubeconfig = folder / "kubeconfig"
        server = {"server": self._url, "certificate-authority": self._session.verify}
        config = {
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig.write_text(json.dumps(config))

    def get(self, path):
        return self._session.get(self._url + path, timeout=30)

    def create(self, path, body):
        return self._session.post(f"{self._url}{path}?fieldValidation=Strict", json=body, timeout=30)

    def is_ready(self):
        with suppress(OSError):
            return self.get("/readyz").ok

    def namespace(self, level):
        """A new one, which enforces that level of Pod Security."""
        name = f"n{secrets.token_hex(4)}"
        metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": level}}
        self.create("/api/v1/namespaces", {"metadata": metadata}).raise_for_status()
        self.create(f"/api/v1/namespaces/{name}/serviceaccounts", {"metadata": {"name": "default"}}).raise_for_status()
        return name

    def create_first_pod(self, namespace, name):
        """As the controller of StatefulSets would. Pod Security refuses pods, and only warns of templates."""
        spec = self.get(f"/apis/apps/v1/namespaces/{namespace}/statefulsets/{name}").json()["spec"]
        pod = spec["template"]
        pod["metadata"]["name"] = f"{name}-0"
        for claim in (each["metadata"]["name"] for each in spec.get("volumeClaimTemplates", [])):
            pod["spec"]["volumes"].append({"name": claim, "persistentVolumeClaim": {"claimName": f"{claim}-{name}-0"}})
        return self.create(f"/api/v1/namespaces/{namespace}/pods", pod)


@contextmanager
def _running(command, folder):
    options = {"env": {"PATH": os.environ["PATH"]}, "cwd": folder, "preexec_fn": die_with_parent}
    path = folder / f"{command[0]}.log"
    with path.open("w") as log, subprocess.Popen(command, stdout=log, stderr=log, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def running(folder):
    clients, peers, address = free_addresses(3)
    token, key = secrets.token_hex(16), ec.generate_private_key(ec.SECP256R1())
    (folder / "tokens").write_text(f"{token},test,test,system:masters\n")
    formats = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    (folder / "accounts.key").write_bytes(key.private_bytes(*formats))
    etcd = ["etcd", f"--listen-client-urls=http://{clients}", f"--advertise-client-urls=http://{clients}"]
    etcd += [f"--listen-peer-urls=http://{peers}", f"--initial-advertise-peer-urls=http://{peers}"]
    etcd += [f"--initial-cluster=default=http://{peers}", "--unsafe-no-fsync"]
    server = [
        "kube-apiserver",
        f"--etcd-servers=http://{clients}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={address.partition(':')[2]}",
        "--cert-dir=.",
        "--token-auth-file=tokens",
        "--authorization-mode=RBAC",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--service-account-issuer=test",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
    ]
    with ExitStack() as stack:
        processes = [stack.enter_context(_running(command, folder)) for command in (etcd, server)]
        cluster = Cluster(folder, address, token)
        wait_until(lambda: cluster.is_ready() or any(each.poll() is not None for each in processes), 180)
        assert cluster.is_ready(), (folder / "kube-apiserver.log").read_text()[-2000:]
        yield cluster

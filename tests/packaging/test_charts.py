"""The charts, as Helm renders them and as Kubernetes' API server takes them."""

from pathlib import Path

import pytest

from duckseal.deploy.fleet import replicas
from tests.packaging import cluster as clusters
from tests.packaging.charts import helm, pod_of, render

pytestmark = [pytest.mark.only_in("packaging"), pytest.mark.needs("helm")]
with_cluster = pytest.mark.needs("kube-apiserver", "etcd")
HOSTILE = 'a"b\n- c: $(AWS_SECRET_ACCESS_KEY) {{ .Values }} #'


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with clusters.running(tmp_path_factory.mktemp("cluster")) as running:
        yield running


def install(cluster, level, chart, values):
    namespace = cluster.namespace(level)
    done = helm("install", chart, values, "--kubeconfig", cluster.kubeconfig, "--namespace", namespace)
    assert done.returncode == 0, done.stderr
    return namespace


@with_cluster
@pytest.mark.parametrize(
    ("chart", "values"),
    [
        ("duckseal", {"runtime": "native", "ownerServices": {"type": "LoadBalancer"}}),
        ("duckseal", {"runtime": "direct", "seccompProfile": {"type": "Localhost", "localhostProfile": "own.json"}}),
        ("duckseal", {"sgx": {"aesmdClaim": "aesmd", "groups": [1234567]}, "data": {}, "bucket": {"secret": "s3"}}),
        ("duckseal-owner", {"credentials": {"secret": "kms"}, "image": {"pullSecrets": ["pull"]}}),
    ],
    ids=["native", "direct", "sgx", "owner"],
)
def test_a_restricted_namespace_admits_the_pods(cluster, chart, values):
    answer = cluster.create_first_pod(install(cluster, "restricted", chart, values), "db")
    assert answer.status_code == 201, answer.text
    assert answer.json()["status"]["qosClass"] == "Guaranteed"


@with_cluster
def test_the_nodes_aesmd_folder_alone_needs_a_privileged_namespace(cluster):
    refusal = cluster.create_first_pod(install(cluster, "restricted", "duckseal", {}), "db").json()["message"]
    assert refusal.endswith(': restricted volume types (volume "aesmd" uses restricted volume type "hostPath")')
    pod = cluster.create_first_pod(install(cluster, "privileged", "duckseal", {"memoryMiB": 1 << 20}), "db").json()
    assert pod["spec"]["containers"][0]["resources"]["requests"] == {
        "cpu": "2",
        "memory": "1Gi",
        "sgx.intel.com/enclave": "1",
        "sgx.intel.com/epc": "1Ti",
    }


def test_the_owner_reaches_each_locked_replica_and_analysts_reach_none():
    objects = render("duckseal", replicas=3)
    services = {name: each["spec"] for (kind, name), each in objects.items() if kind == "Service"}
    assert not services["db"].get("publishNotReadyAddresses")
    for name in ("db-0", "db-1", "db-2"):
        assert services[name]["publishNotReadyAddresses"]
        assert services[name]["selector"] == {"statefulset.kubernetes.io/pod-name": name}
    assert objects["StatefulSet", "db"]["spec"]["podManagementPolicy"] == "Parallel"
    assert [name for name, spec in services.items() if "monitor" in str(spec["ports"])] == ["db-pods"]


def test_a_pod_may_drain_and_load_for_as_long_as_it_needs():
    pod = pod_of(render("duckseal", loadSeconds=95))
    (server,) = pod["containers"]
    assert pod["terminationGracePeriodSeconds"] > server["lifecycle"]["preStop"]["sleep"]["seconds"] + 30
    live = server["livenessProbe"]
    assert (live["failureThreshold"] - 1) * live["periodSeconds"] >= 95


@pytest.mark.parametrize(("bind", "listen"), [("0.0.0.0", "0.0.0.0:5433"), ("::", "[::]:5433")])
def test_each_launcher_knows_its_peers(bind, listen):
    Path("fleet.toml").write_text(render("duckseal", bind=bind)["ConfigMap", "db-fleet"]["data"]["fleet.toml"])
    fleet = replicas.load(Path("fleet.toml"))
    assert str(fleet.replica("db-1").listen) == listen
    assert list(map(str, fleet.peers_of(fleet.replica("db-1")))) == ["db-0.db-pods:5433"]


def test_text_stays_text():
    (owner,) = pod_of(render("duckseal-owner", options=[HOSTILE]))["containers"]
    assert owner["args"] == ["owner", "serve", "--folder=owner", HOSTILE.replace("$", "$$"), "db-0.invalid:5433"]
    objects = render(
        "duckseal", data={"claim": "123", "subPath": HOSTILE}, analystService={"annotations": {"a": HOSTILE}}
    )
    assert HOSTILE in [mount.get("subPath") for mount in pod_of(objects)["containers"][0]["volumeMounts"]]
    assert {"name": "data", "persistentVolumeClaim": {"claimName": "123", "readOnly": True}} in pod_of(objects)[
        "volumes"
    ]
    assert objects["Service", "db"]["metadata"]["annotations"] == {"a": HOSTILE}


@pytest.mark.parametrize(
    ("chart", "values", "message"),
    [
        (
            "duckseal",
            {"image": {"repository": "r.invalid/a", "digest": ""}},
            "Set image.repository, and the image.digest",
        ),
        ("duckseal", {"memoryMiB": 0}, "Set memoryMiB and cpus"),
        ("duckseal", {"data": {"claim": ""}}, "Set data.claim for a folder, or bucket.secret"),
        ("duckseal", {"port": 9433}, "are the same"),
        ("duckseal", {"runtime": "auto"}, "runtime"),
        ("duckseal", {"bucket": {"AWS_SECRET_ACCESS_KEY": "hunter2"}}, "AWS_SECRET_ACCESS_KEY"),
        ("duckseal-owner", {"servers": []}, "Set servers"),
        ("duckseal-owner", {"storage": {"claim": ""}}, "Set storage.claim"),
        ("duckseal-owner", {"storage": {"claim": "mine", "user": 0}}, "user"),
    ],
)
def test_bad_values_are_refused(chart, values, message):
    done = helm("template", chart, values)
    assert done.returncode != 0
    assert message in done.stderr
    assert "hunter2" not in done.stderr


def test_a_name_that_no_service_can_have_is_refused():
    assert "Name the release with" in helm("template", "duckseal", {}, release="1.db").stderr

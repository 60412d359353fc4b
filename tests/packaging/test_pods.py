"""Both images as their charts run them: start, unlock, query, stop. No test here runs on SGX or under a kubelet."""

import os
import re
import shutil
import sys
import tempfile
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.harness.commands import ok
from tests.harness.network import free_addresses
from tests.harness.owner_service import connect
from tests.harness.waiting import wait_until
from tests.packaging.charts import render
from tests.packaging.installs import run
from tests.packaging.pods import NAME, Image, Pod, hand_over

pytestmark = [
    pytest.mark.only_in("packaging"),
    pytest.mark.needs("helm", "skopeo", "umoci", "bwrap", "user namespaces"),
]
# It takes a few seconds, for which a drain has to wait.
SLOW = "SELECT count(*) FROM range(1500000000) t(i) WHERE i % 7 = 0"


@pytest.fixture(scope="module")
def open_folder():
    """pytest's own are closed to the pods' user."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def here(open_folder, monkeypatch):
    with tempfile.TemporaryDirectory(dir=open_folder) as name:
        Path(name).chmod(0o755)
        monkeypatch.chdir(name)
        yield Path(name)


@pytest.fixture(scope="module")
def owner_image(open_folder, from_wheel):
    run(from_wheel, "owner", "image", open_folder / "owner.tar")
    return Image(open_folder / "owner.tar", open_folder)


def ask(pod, path):
    port = next(each["containerPort"] for each in pod.container["ports"] if each["name"] == "monitor")
    assert pod.process.poll() is None, pod.log
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}") as got:
            return got.read().decode()
    except (urllib.error.URLError, ConnectionError):
        return None


def passes(pod, probe):
    assert pod.container[probe]["httpGet"]["port"] == "monitor"
    return ask(pod, pod.container[probe]["httpGet"]["path"]) is not None


def prepare_parties(here, dataset, environment):
    """Returns the owner's storage. The operator works in `here`."""
    storage = here / "storage"
    storage.mkdir()
    Path("people.csv").write_text("id,email\n1,ana@example.com\n2,bo@example.com\n")
    for command in (
        ["keys", "new", "main", "--keys", "keys.toml"],
        ["encrypt", here / "people.csv", dataset, "--keys", "keys.toml", "--key", "main"],
        ["owner", "init", "--dataset", dataset],
        ["owner", "add-user", "ana", "--role", "analyst"],
    ):
        ok(*command, cwd=storage, env=environment)
    if dataset == "data":
        Path("volume").mkdir()
        ok("push", "storage/data", "volume/set", "--keys", "storage/keys.toml")
        dataset = "volume/set"
    text = f'data = "{dataset}"\nowner = "storage/owner/owner.crt"\nmemory = "2G"\nthreads = 2\n'
    Path("duckseal.toml").write_text(text)
    return storage


@pytest.mark.parametrize(
    ("runtime", "options", "dataset"),
    [
        pytest.param("native", ["--native"], "data", id="native"),
        pytest.param("direct", [], "data", marks=pytest.mark.gramine, id="signed-under-gramine-direct"),
        pytest.param("direct", ["--unsigned"], "s3://lake/pods", marks=pytest.mark.gramine, id="direct-on-a-bucket"),
    ],
)
def test_a_replica_starts_is_unlocked_answers_and_drains(
    here, request, from_wheel, owner_image, runtime, options, dataset
):
    in_bucket = dataset != "data"
    secrets = {"bucket": request.getfixturevalue("minio").environment() if in_bucket else {}}
    storage = prepare_parties(here, dataset, os.environ | secrets["bucket"])
    # The native image comes from a wheel, on a machine that seems to have no Gramine.
    if runtime == "native":
        Path("path").mkdir()
        Path("path/ldd").symlink_to(shutil.which("ldd"))
        printed = run(from_wheel, "build", "--oci", "server.tar", *options, env=os.environ | {"PATH": f"{here}/path"})
    else:
        printed = run(Path(sys.executable).parent, "build", "--oci", "server.tar", *options)
    image, values = (
        Image(here / "server.tar", here),
        dict(re.findall(r"(?m)^  ([\w.]+)=(.*)", printed.partition("chart:")[2])),
    )
    assert values == {
        "image.digest": image.digest,
        "runtime": "sgx" if not options else runtime,
        "memoryMiB": "2048",
        "cpus": "2",
    }
    shutil.rmtree("deployment", ignore_errors=True)

    port, monitor = (int(address.partition(":")[2]) for address in free_addresses(2))
    source = (
        {"data": {}, "bucket": {"secret": "bucket"}} if in_bucket else {"data": {"claim": "sets", "subPath": "set"}}
    )
    chart = render("duckseal", runtime=runtime, bind="127.0.0.1", port=port, monitorPort=monitor, **source)
    server = Pod(image, chart, here, {"sets": here / "volume"}, secrets)
    own = {"servers": [f"{NAME}:{port}"], "options": ["--allow-unattested"], "credentials": {"secret": "bucket"}}
    policy = storage / "owner/policy.toml"
    policy.write_text(policy.read_text().replace("names = []", 'names = ["127.0.0.1"]'))
    hand_over(storage, 65532)
    owner = Pod(owner_image, render("duckseal-owner", **own), here, {"mine": storage}, secrets)

    if not options and not Path("/dev/sgx_enclave").exists():
        # As far as the enclave gets without SGX: the launcher takes no other runtime, and the loader has its libraries.
        status, output = server.execute(*image.config["Entrypoint"], *image.config["Cmd"])
        assert status == 1 and "The sgx runtime is not available" in output and "Gramine is not" not in output, output
        assert "Cannot open /dev/sgx_enclave" in server.execute("env", "-C", "/deployment", "gramine-sgx", "duckdb")[1]
    with server.running():
        wait_until(lambda: passes(server, "livenessProbe"), 120)
        assert not passes(server, "readinessProbe")
        with owner.running():
            wait_until(lambda: owner.process.poll() is not None or passes(server, "readinessProbe"), 120)
            assert owner.process.poll() is None, owner.log
            assert f'duckseal_info{{runtime="{runtime}"}} 1' in ask(server, "/metrics")
            status, output = owner.execute("duckseal", "owner", "status")
            assert status == 0 and "ready" in output, output
            limits = Path(f"/proc/{owner.first_process}/limits").read_text()
            assert re.search(r"Max core file size +0 +0 ", limits)

            shutil.copytree(storage / "owner/users", here / "analyst/users")
            analyst = SimpleNamespace(owner=here / "analyst", address=f"127.0.0.1:{port}")
            with connect(analyst, "ana") as connection, ThreadPoolExecutor() as pool:
                assert connection.execute("SELECT max(email) FROM people").fetchone() == ("bo@example.com",)
                (log,) = server.volumes["audit"].glob("*.log")
                before = log.stat().st_size
                slow = pool.submit(lambda: connection.execute(SLOW).fetchone())
                wait_until(lambda: log.stat().st_size > before)  # A statement is recorded as it begins.
                assert not slow.done()
                server.stop()
                assert slow.result() == (214285715,)
            assert server.process.wait(45) == 0
            owner.stop()
            assert owner.process.wait(30) == 0
            assert re.findall(r"warning: (?!\S+ is NOT ATTESTED).*", owner.log + server.log) == []
            if in_bucket:
                assert secrets["bucket"]["AWS_SECRET_ACCESS_KEY"] not in owner.log + server.log
    log = ok("owner", "log", server.volumes["audit"], "--folder", storage / "owner", env=os.environ | secrets["bucket"])
    assert "SELECT max(email) FROM people" in log

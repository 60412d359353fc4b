"""The fixtures that every area may use. pyproject.toml names the plugins that bring options and markers."""

import os

import pytest

import duckseal
from duckseal.dataset import catalog
from duckseal.deploy.build.vm import debian
from duckseal.storage import environment
from scripts.loopback import s3_server
from tests.harness import postgresql
from tests.harness.master_keys import KEYS, write_keys
from tests.harness.needs import DEBIAN_PACKAGES, NEEDS, is_met, require
from tests.harness.options import IN_BUCKET
from tests.harness.servers import RUNTIMES, deploy, proxy

# Their files take longest. They come first, so that no worker begins one while the others have nothing left to do.
LONG_AREAS = {"answers", "bench", "cleanroom", "dataset", "deploy", "owner", "server", "stories", "trial", "vm"}


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.parent.name not in LONG_AREAS)


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Signing keys, spill files and history stay out of the user's own folders."""
    home = tmp_path_factory.mktemp("home")
    os.environ.update({f"XDG_{kind}_HOME": str(home / kind.lower()) for kind in ("CONFIG", "CACHE", "STATE")})
    os.environ[debian.PACKAGES_VARIABLE] = str(DEBIAN_PACKAGES)
    os.environ["DUCKDB_AGENT_MODE"] = "0"
    os.environ.pop("VAULT_TOKEN", None)
    os.environ.pop("DUCKSEAL_KEYS", None)
    for name, _ in environment.of_clouds():  # No test reaches the user's own cloud, or its metadata address.
        del os.environ[name]
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session", autouse=True)
def bucket_for_datasets(request, private_home):
    if IN_BUCKET:
        if not is_met("minio"):  # A run that skipped every test would look like a success.
            pytest.fail(NEEDS["minio"].otherwise, pytrace=False)
        os.environ.update(request.getfixturevalue("minio").environment())


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    if IN_BUCKET:
        assert not list(tmp_path.rglob(catalog.NAME)), (
            "a dataset was written to a folder: name it with dataset_storage.at"
        )


@pytest.fixture
def keys(tmp_path):
    return write_keys(tmp_path / "keys.toml", KEYS)


@pytest.fixture
def con(keys):
    with duckseal.connect(keys=keys) as connection:
        yield connection


@pytest.fixture(params=RUNTIMES)
def runtime(request):
    return request.param


@pytest.fixture
def fresh(tmp_path):
    """A server of the test's own, still locked."""
    with deploy(tmp_path, "native").running() as deployment:
        yield deployment


@pytest.fixture(scope="session")
def minio(tmp_path_factory, private_home):
    require("minio")
    with s3_server.minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def pair(tmp_path_factory, private_home):
    require("postgresql")
    with (
        postgresql.running() as superuser,
        postgresql.deploy_tables(tmp_path_factory.mktemp("pair")).running() as server,
    ):
        server.unlock()
        with proxy(server) as url:
            yield postgresql.Pair(server, url, postgresql.fill(superuser))

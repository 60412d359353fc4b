"""What `duckseal build --oci` puts into an image, and what it refuses."""

import json
import os
import re
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from duckseal.deploy.build.build_record import BuildRecord
from duckseal.deploy.fleet import replicas
from duckseal.deploy.image import oci, python_files, server_image
from duckseal.deploy.plan import settings
from duckseal.owner.folder import Owner
from tests.harness.commands import ok, refused
from tests.harness.master_keys import KEYS, write_keys
from tests.packaging.installs import run

slow = pytest.mark.only_in("packaging")
CHECKOUT = Path(sys.executable).parent
CANARY = "canary-4f1c9a7be2d0"


def operators_folder(folder, certificate=None):
    """It is also an owner's, as on a machine where someone tries every part."""
    (folder / "data").mkdir(parents=True)
    Owner.create(folder / "owner", folder / "data", write_keys(folder / "keys.toml", KEYS), ["*"])
    shutil.copy(certificate or folder / "owner/owner.crt", folder / "owner.crt")
    text = f'data = "data"\nowner = "owner.crt" # {CANARY}\nmemory = "2G"\nthreads = 2\nnuma_node = 0\n'
    (folder / "duckseal.toml").write_text(text)
    return folder


def read(archive):
    """The image's config, and each member of its layers with its content."""
    with tarfile.open(archive) as outer:

        def blob(descriptor):
            return outer.extractfile(f"blobs/{descriptor['digest'].replace(':', '/')}")

        manifest = json.load(blob(json.load(outer.extractfile("index.json"))["manifests"][0]))
        members = {}
        for layer in manifest["layers"]:
            with tarfile.open(fileobj=blob(layer), mode="r|gz") as files:
                members |= {
                    each.name: (each, files.extractfile(each).read() if each.isfile() else b"") for each in files
                }
        return json.load(blob(manifest["config"]))["config"], members


def test_an_archive_depends_on_no_time_mode_order_or_place():
    for name, mode, time in (("a", 0o600, 1), ("b", 0o777, 2e9)):
        Path(name).write_text("text")
        Path(name).chmod(mode)
        os.utime(name, (time, time))
    first = oci.write(Path("1.tar"), [{"/x/file": Path("a"), "/run": b"#!/bin/sh"}], {})
    assert oci.write(Path("2.tar"), [{"/run": b"#!/bin/sh", "/x/file": Path("b")}], {}) == first
    assert Path("1.tar").read_bytes() == Path("2.tar").read_bytes()
    members = {name: (each.mode, each.uid, each.mtime) for name, (each, _) in read("1.tar")[1].items()}
    assert members == {"run": (0o755, 0, 0), "x": (0o755, 0, 0), "x/file": (0o644, 0, 0)}
    assert oci.write(Path("1.tar"), [{"/x/file": b"other", "/run": b"#!/bin/sh"}], {}) != first


def test_only_what_duckseal_needs_is_taken_from_its_environment():
    names = {name.removeprefix(f"{python_files.PACKAGES}/") for name in python_files.packages()}
    assert {"duckseal/cli/running.py", "duckdb_cli/duckdb", "psycopg_binary/__init__.py", "certifi/cacert.pem"} < names
    unwanted = r"^(pytest|botocore)/|\.pyc$|\.pth$|direct_url.json|RECORD$|_editable|\.\./"
    assert [name for name in names if re.search(unwanted, name)] == []
    assert f"{python_files.PACKAGES}/botocore/__init__.py" in python_files.packages(["aws"])


def test_a_clean_rooms_parties_get_a_folder_each_and_a_bucket_stays(tmp_path):
    for name in ("shop", "press"):
        operators_folder(tmp_path / name)
    parties = {"shop": "shop/data", "press": "s3://lake/press"}
    text = "".join(f'[parties.{name}]\nowner = "{name}/owner.crt"\ndata = "{data}"\n' for name, data in parties.items())
    Path("duckseal.toml").write_text(f'audit = "logs"\nmax_connections = 7\n{text}')
    (content,) = server_image.native_layer(Path("duckseal.toml")).values()
    Path("elsewhere").mkdir()
    Path("elsewhere/duckseal.toml").write_bytes(content)
    inside = settings.load(Path("elsewhere/duckseal.toml"))
    assert {party.name: str(party.data) for party in inside.parties} == parties | {"shop": "/data/shop"}
    assert inside.server.owners == settings.load(Path("duckseal.toml")).server.owners
    assert (inside.server.audit, inside.server.max_connections, inside.memory) == (Path("/audit"), 7, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--oci", "keys.toml"], "keys.toml exists, and is not an image"),
        (["--oci", "data"], "data exists, and is not an image"),
        (["--oci", "no/image.tar"], "The folder no does not exist"),
        (["--oci", "image:v1"], "ends a path at a colon"),
        (["--oci", "image.tar", "--defaults"], "An image is for a server"),
        (["--oci", "image.tar", "--native", "--unsigned"], "Leave out --unsigned"),
        (["--oci", "image.tar"], "With --native the image needs none"),
        (["--native"], "--native is for --oci"),
    ],
)
def test_a_mistake_is_refused_before_anything_changes(tmp_path, arguments, message):
    operators_folder(tmp_path)
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    assert message in refused("build", *arguments, env=os.environ | {"PATH": ""})
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


@slow
@pytest.mark.parametrize("options", [["--native"], pytest.param([], marks=pytest.mark.gramine)], ids=["native", "sgx"])
def test_an_image_is_the_same_from_anywhere_and_has_no_secret(tmp_path, from_wheel, options):
    """One is from the checkout, in a tidy folder. The other is from the wheel, among secrets, and on another day."""
    tidy = operators_folder(tmp_path / "tidy")
    littered = operators_folder(tmp_path / "deeper/littered", tidy / "owner.crt")
    built = littered / "deployment"
    for name in ("keys.toml", "audit/a.log", "spill/duckseal-1.scratch", "mounts/note", "owner/owner.key", ".env"):
        (built / name).parent.mkdir(parents=True, exist_ok=True)
        (built / name).write_text(CANARY)
    (littered / "data/part.parquet").write_text(CANARY)
    (package,) = from_wheel.parent.glob("lib/*/site-packages/duckseal")
    (package / "keys.toml").write_text(CANARY)

    first = run(CHECKOUT, "build", "--oci", "image.tar", *options, cwd=tidy, env=os.environ | {"TZ": "EAST-14"})
    environment = os.environ | {"TZ": "WEST+12", "AWS_SECRET_ACCESS_KEY": CANARY}
    second = run(from_wheel, "build", "--oci", "image.tar", *options, cwd=littered, env=environment, umask=0o077)
    (digest,) = re.findall(r"sha256:\w+", first)
    assert digest in second

    config, members = read(littered / "image.tar")
    secrets = [
        CANARY,
        str(tmp_path),
        str(from_wheel.parent),
        *(littered / "owner/owner.key").read_text().splitlines()[1:-1],
    ]
    if not options:
        secrets += Path(os.environ["XDG_CONFIG_HOME"], "gramine/enclave-key.pem").read_text().splitlines()[1:2]
    everything = {name: content + each.linkname.encode() for name, (each, content) in members.items()}
    everything["config"] = json.dumps(config).encode()
    assert [name for name, content in everything.items() if any(each.encode() in content for each in secrets)] == []
    assert config["User"] == "65532:65532"
    assert {name for name, (each, _) in members.items() if each.uid or (each.mode & 0o6022 and not each.issym())} == {
        "audit",
        "spill",
        "tmp",
    }

    # Without the chart, it listens to other machines and takes no other runtime.
    assert config["Cmd"][0] == f"--runtime={'native' if options else 'sgx'}"
    Path("fleet.toml").write_bytes(everything[config["Cmd"][1].removeprefix("--fleet=/")])
    assert str(replicas.load(Path("fleet.toml")).replica(config["Cmd"][2].partition("=")[2]).listen) == "0.0.0.0:5433"
    if not options:
        Path("duckseal.lock").write_bytes(everything["deployment/duckseal.lock"])
        inside = BuildRecord.load(Path("duckseal.lock"))
        assert (inside.measurement, inside.plan.cpus) == (BuildRecord.load(built / "duckseal.lock").measurement, [])
        assert "It matches the lock file." in ok("build", "check", "--lock", "duckseal.lock")
